#pragma once

// The memory that the daemon shares with one executor. A kernel or driver gone wrong can scribble on it, so the daemon
// takes no offset or size from here unchecked.

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <clpool/error.hpp>
#include <cstdint>
#include <memory>
#include <span>

#include "common/transport/flow.hpp"
#include "worker/launch_abi.hpp"

namespace clpool {

// An executor's descriptors, after its channel.
inline constexpr int shared_area_fd = 4;
inline constexpr int doorbell_fd = 5;
inline constexpr int outcomes_fd = 6;  ///< A stream of wire::Outcome, for the lists that have something to say.
inline constexpr int offers_bell_fd = 7;
inline constexpr int fetches_bell_fd = 8;
inline constexpr int kept_fd = 9;  ///< For wire::TakeKept.

/// A word that threads of either process can sleep on. std::atomic's own wait does not cross processes.
struct Futex : std::atomic<std::uint32_t> {
  using std::atomic<std::uint32_t>::operator=;

  /// May return early. A limit, unless it is 0, must be under a second.
  void sleep_while(std::uint32_t value, std::chrono::nanoseconds limit = {}) {
    const timespec time{0, limit.count()};
    ::syscall(SYS_futex, this, FUTEX_WAIT, value, limit.count() > 0 ? &time : nullptr);
  }
  void wake_all() { ::syscall(SYS_futex, this, FUTEX_WAKE, INT_MAX); }
};

struct alignas(cache_line) ListSlot {
  enum Action : std::uint32_t {
    run,
    skip,   ///< It was refused. Only its chunks are left to deal with.
    reset,  ///< Not a list: the session is over, and the next starts afresh.
  };
  Action action;
  std::uint32_t offset;  ///< In `Staging::lists`: the request, the payload and room for results, each padded to a line.
  std::uint32_t request_size;
  std::uint32_t payload_size;
  std::uint64_t upload_chunks;
  std::uint64_t download_chunks;
  std::uint64_t offered_parcels;
  std::uint64_t fetched_parcels;
  bool early;  ///< The request and payload are in `SharedArea::early_lists` instead, at the same offset.
  std::atomic<bool> cancelled;
  std::atomic<bool> has_outcome;

  std::uint64_t payload_offset() const { return offset + pad_to_line(request_size); }
  std::uint64_t results_offset() const { return payload_offset() + pad_to_line(payload_size); }
};

inline constexpr std::uint64_t chunk_slots = 32;

/// Chunk n uses slot n % chunk_slots, and has it when `turn` says so. As the numbers on each lane rise, the lowest
/// chunk that is missing can always be taken in.
struct alignas(cache_line) ChunkSlot {
  Futex turn;
  std::atomic<std::uint32_t> length;  ///< 0 if the chunk is skipped.

  static std::uint32_t empty_for(std::uint64_t chunk) { return static_cast<std::uint32_t>(chunk / chunk_slots * 2); }
  static std::uint32_t full_with(std::uint64_t chunk) { return empty_for(chunk) + 1; }
  void pass_turn() {
    ++turn;
    turn.wake_all();
  }
};

struct alignas(cache_line) ParcelSlot {
  std::atomic<std::uint64_t> turn;
  std::atomic<bool> failed;
  // Of a fetch that has failed. The message stands in place of the bytes.
  ErrorKind failure_kind;
  std::uint32_t failure_size;
};

/// A session numbers its parcels from 0 each way, in the order of its commands. Parcel n uses slot n % parcel_slots.
struct ParcelRing {
  std::array<ParcelSlot, parcel_slots> slots;
  std::atomic<bool> open;  ///< Set with `SharedArea::ready`. Until then no slot counts as empty.
  std::atomic<bool> courier_asleep;
  std::atomic<std::uint64_t> awaited;         ///< 1 more than the last parcel that an idle device has waited for.
  std::atomic<std::uint64_t> unwanted_below;  ///< The lists of these parcels have failed.

  ParcelSlot& slot(std::uint64_t parcel) { return slots[parcel % parcel_slots]; }
  bool is_empty(std::uint64_t parcel) { return open && slot(parcel).turn == parcel / parcel_slots * 2; }
  bool is_full(std::uint64_t parcel) { return slot(parcel).turn == parcel / parcel_slots * 2 + 1; }
  void reset() {
    for (ParcelSlot& one : slots) one.turn = 0;
    awaited = unwanted_below = 0;
  }
};
using ParcelBytes = std::array<std::array<std::byte, parcel_bytes>, parcel_slots>;

/// The dispatch whose deadline comes next.
struct Watch {
  std::atomic<std::int64_t> deadline;  ///< In ticks of Clock. 0 if there is none.
  std::atomic<std::uint64_t> list;
  std::atomic<std::uint32_t> command;
  std::atomic<std::uint64_t> program;
  std::atomic<std::uint32_t> kernel;
  std::atomic<std::uint64_t> timeout_ms;
};

/// How the daemon tells that the executor is getting on with its lists.
struct Progress {
  /// Rises with each command that is issued or done, and whenever it is woken with only the daemon to wait for.
  std::atomic<std::uint64_t> steps;
  /// It is in a call in which the driver may compile a kernel, or even run it.
  std::atomic<bool> compiling;
  /// What the dispatches on the device may take together. While a driver's call blocks, `Watch` may lag behind them.
  std::atomic<std::uint64_t> queued_budget_ms;

  /// Only the executor's main thread calls these.
  void step() { steps.store(steps.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
  [[nodiscard]] auto while_compiling(bool may_compile = true) {
    const auto restore = [outer = compiling.load(std::memory_order_relaxed)](Progress* progress) {
      progress->compiling.store(outer, std::memory_order_relaxed);
    };
    if (may_compile) compiling.store(true, std::memory_order_relaxed);
    return std::unique_ptr<Progress, decltype(restore)>(this, restore);
  }
};

/// What the device reads and writes. The executor has the driver pin it, which some drivers do by copying it there and
/// back. So the daemon puts nothing here before `SharedArea::ready`.
struct alignas(4096) Staging {
  using Chunks = std::array<std::array<std::byte, max_chunk>, chunk_slots>;
  // Twice the window, so that a list that does not fit at the end always fits at the start.
  using Lists = std::array<std::byte, 2 * window_bytes>;
  Lists lists;
  Chunks uploads;
  Chunks downloads;
  ParcelBytes offers;
  ParcelBytes fetches;
  std::array<FaultRecord, FaultRecord::per_buffer> faults;
};

struct SharedArea {
  // Lists are counted over the executor's whole life, and chunks from each reset.
  alignas(cache_line) std::atomic<std::uint64_t> submitted;
  std::atomic<std::uint64_t> max_timeout_ms;
  alignas(cache_line) std::atomic<std::uint64_t> completed;
  alignas(cache_line) Futex executor_asleep;
  alignas(cache_line) std::atomic<bool> daemon_asleep;
  alignas(cache_line) std::atomic<std::uint64_t> started;
  std::atomic<std::uint64_t> dispatches_done;  ///< Of the oldest list.
  Watch watch;
  alignas(cache_line) Progress progress;
  alignas(cache_line) Futex ready;   ///< 1 once the executor has started, and pinned `staging`.
  std::array<char, 512> last_words;  ///< Why the executor gave up, if it did.

  std::array<ListSlot, window_lists> lists;
  std::array<ChunkSlot, chunk_slots> uploads;
  std::array<ChunkSlot, chunk_slots> downloads;
  ParcelRing offers;
  ParcelRing fetches;
  Staging::Lists early_lists;
  Staging staging;

  ListSlot& slot(std::uint64_t list) { return lists[list % window_lists]; }
  void wake_executor() {
    if (executor_asleep != 0 && executor_asleep.exchange(0) != 0) executor_asleep.wake_all();
  }
};

}  // namespace clpool
