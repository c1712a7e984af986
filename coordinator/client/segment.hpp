#pragma once

#include <atomic>
#include <functional>
#include <span>

#include "common/transport/flow.hpp"
#include "common/validation/block.hpp"
#include "coordinator/client/handles.hpp"

namespace clpool::client {

/// The caller's memory that one write or read names.
struct HostRange {
  std::byte* base = nullptr;
  Block block;
  BufferState* buffer = nullptr;  ///< The one that it is written to. The list keeps it alive.
  bool lasting = false;           ///< The write uses the worker's cache.

  std::uint64_t bytes() const { return block.bytes(); }
  bool is_bulk() const { return chunk_count(bytes()) > 0; }
  std::uintptr_t begin() const { return reinterpret_cast<std::uintptr_t>(base) + block.offset; }
  std::uintptr_t end() const { return reinterpret_cast<std::uintptr_t>(base) + *block.end(); }

  // `packed` stands for the bytes of its packed form from `first` on.
  void gather(std::uint64_t first, std::span<std::byte> packed) const;
  void scatter(std::uint64_t first, std::span<const std::byte> packed) const;
};

inline std::uint64_t total_bytes(std::span<const HostRange> ranges) {
  std::uint64_t total = 0;
  for (const HostRange& range : ranges) total += range.bytes();
  return total;
}

/// A submitted list. All but the atomics is under the session's lock until `done`.
struct Submission {
  std::shared_ptr<Connection> connection;
  std::atomic<bool> done = false;
  Report report;
  Resources uses;
  std::shared_ptr<Resource> makes;  ///< What it creates on the worker, if that is all it does.
  std::size_t segments_left = 0;
  bool cancelled = false;
  std::vector<std::function<void(const Report&)>> listeners;

  std::uint64_t bytes_to_move = 0;
  std::uint64_t dispatches = 0;
  std::atomic<std::uint64_t> bytes_moved = 0;
  std::uint64_t dispatches_done = 0;
};

/// As much of a list as goes to the worker in one frame. A list is cut where it waits or signals, where it grows large,
/// and where a transfer needs the bytes of an earlier read.
struct Segment {
  struct EventChange {
    std::uint64_t event = 0;
    bool signalled = false;
  };

  std::shared_ptr<Submission> submission;
  std::uint32_t queue = 0;
  std::uint32_t first_index = 0;
  std::uint32_t commands = 0;
  std::string request;  ///< Serialised requests, which protobuf reads as their merger.
  std::vector<HostRange> writes;
  std::vector<HostRange> reads;
  std::uint64_t payload_bytes = 0;
  std::uint64_t result_bytes = 0;
  std::uint64_t upload_chunks = 0;
  std::uint64_t download_chunks = 0;
  std::uint64_t bulk_bytes = 0;  ///< Of those chunks.
  std::uint64_t dispatches = 0;

  std::uint64_t waits_for = 0;  ///< The event that its first command waits for, or 0.
  std::chrono::milliseconds patience{};
  std::vector<EventChange> event_changes;

  std::atomic<std::uint64_t> chunks_left = 0;
  std::uint64_t dispatches_reported = 0;

  std::uint64_t cost() const { return window_cost(request.size(), payload_bytes, result_bytes); }
  /// Whether a transfer of `range` must not start before this segment's reads have arrived.
  bool must_precede(const HostRange& range, bool is_read) const;
  /// Puts in its place a list that only poisons its queue.
  void abandon();
};

}  // namespace clpool::client
