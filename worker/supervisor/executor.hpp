#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "common/base/process.hpp"
#include "common/base/waiting.hpp"
#include "common/validation/validator.hpp"
#include "proto/session.pb.h"
#include "worker/allowlist/program_source.hpp"
#include "worker/supervisor/stall_timer.hpp"

namespace clpool {

struct SharedArea;
struct ParcelRing;

/// One direction of an executor's parcels, for the one thread that serves it.
struct ParcelPort {
  SharedArea& area;
  ParcelRing& ring;
  std::byte* first_byte;
  const Doorbell& bell;

  std::span<std::byte> bytes(std::uint64_t parcel) const;
  /// Gives the parcel's slot to the executor.
  void pass_turn(std::uint64_t parcel) const;
  void pass_failure(std::uint64_t parcel, const Error& error) const;
};

/// The daemon's end of one executor process. One session has it at a time, and the session's thread makes every call
/// that does not say otherwise. Lists are numbered from the session's start.
class Executor {
 public:
  /// Returns at once; lists wait in the shared area until the process is up.
  explicit Executor(const wire::Device& device);
  ~Executor();

  void begin_session(std::chrono::milliseconds max_timeout);
  /// Drops the session's buffers and programs, once its lanes have stopped. False if the executor is busy or broken,
  /// and so of no use to another session.
  bool end_session();

  /// Opens the program, and builds `kernel` if one is named. For one thread at a time, which need not be the session's.
  wire::OpenedProgram load(std::uint64_t id, const AllowedProgram& program, const std::string& kernel = "");

  // The caller keeps the lists without an outcome within the window of common/transport/flow.hpp.
  void submit(const ValidatedList& list, const Tally& tally, std::span<const std::byte> request,
              std::span<const std::byte> payload);
  /// Wakes the process while a list is still arriving, so that it is looking by the time that the list is there.
  void expect_list();
  /// Takes the place of a refused list, so that its chunks are skipped.
  void skip(const wire::CommandList& list);
  void cancel(std::uint64_t list);
  bool has_started(std::uint64_t list) const;

  bool has_outcome() const;
  /// False if the deadline passes or the process ends first.
  bool await_outcome(Deadline deadline);
  /// Fills in the oldest list's outcome, and returns the bytes of its small reads, which last until the next `submit`.
  std::span<const std::byte> take_outcome(wire::Outcome& outcome);
  std::uint64_t dispatches_done() const;

  struct Overdue {
    std::uint64_t list = 0;
    std::uint32_t command = 0;
    KernelId kernel;
    std::uint64_t timeout_ms = 0;
  };
  std::optional<Overdue> overdue() const;
  /// Says how the executor is stuck, if it is. Call it often while a list or a build is under way. `device_is_taken`
  /// tells whether another session has a long dispatch there.
  std::optional<std::string> stuck(const std::function<bool()>& device_is_taken);
  /// Whether a dispatch of its own has been on the device for a while, as far as `stuck` has seen.
  bool in_long_dispatch() const;

  /// Around a poll of `doorbell()`. False if there is an outcome already.
  bool prepare_to_sleep();
  void woke_up();
  const Doorbell& doorbell() const { return doorbell_; }
  /// Hangs up when the process ends.
  int life_fd() const { return outcomes_.get(); }
  /// False if the process has ended, or has been stopped.
  bool is_alive() const;
  /// Kills the process, and says why it had ended if it already had.
  std::string end();

  // For the lanes' threads. Each waits for a chunk's slot, and returns false if `stop_lanes` comes first.
  /// The executor gets the chunk only if `fill` returns true.
  bool put_upload(std::uint64_t number, std::uint32_t length, const std::function<bool(std::span<std::byte>)>& fill);
  /// The next that no other lane has taken. It has no bytes if it is skipped.
  bool take_download(const std::function<void(std::uint64_t number, std::span<const std::byte>)>& use);
  void stop_lanes();

  ParcelPort offers() const;
  ParcelPort fetches() const;
  /// The socket for wire::TakeKept, which any one thread may use. It hangs up when the process ends.
  const std::shared_ptr<const Fd>& kept() const { return kept_; }

 private:
  struct Unmap {
    void operator()(SharedArea* area) const;
  };
  struct Room {
    std::uint64_t results_offset = 0;
    std::uint32_t result_bytes = 0;
  };
  void publish();
  StallTimer::Task task() const;

  std::unique_ptr<SharedArea, Unmap> area_;
  Doorbell doorbell_;
  Fd outcomes_;
  Doorbell offers_bell_;
  Doorbell fetches_bell_;
  std::shared_ptr<const Fd> kept_;
  std::unique_ptr<Process> process_;
  bool on_cpu_;

  std::atomic<std::uint64_t> load_edges_ = 0;  ///< Rises as each `load` begins and ends.
  std::pair<std::uint64_t, std::uint64_t> seen_progress_;
  Deadline last_progress_;
  Deadline next_sample_;
  StallTimer stall_;

  std::uint64_t first_list_ = 0;
  std::uint64_t submitted_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t next_offset_ = 0;
  std::vector<Room> rooms_;
  std::atomic<std::uint64_t> next_download_ = 0;
  std::atomic<bool> lanes_stopped_ = false;
};

}  // namespace clpool
