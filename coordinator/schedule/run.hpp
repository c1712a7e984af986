#pragma once

#include "coordinator/schedule/crew.hpp"
#include "coordinator/schedule/host_buffer.hpp"

namespace clpool::schedule {

/// A device with less than this share of the fastest one's speed costs more than it gives.
inline constexpr double worthwhile_share = 0.05;

/// A place in a job: its next action, and where the swaps so far have left each buffer.
class Cursor {
 public:
  explicit Cursor(const Work& work);

  bool ended() const { return step_ == work_->steps.size(); }
  void advance();
  std::size_t step() const { return step_; }
  /// Counts the job's actions once each, however often they repeat.
  std::size_t action() const { return earlier_actions_ + action_; }
  /// A slot is the memory that the buffer of its index starts in.
  std::size_t slot_of(std::size_t buffer) const { return slots_[buffer]; }
  std::uint64_t done() const { return done_; }
  std::uint64_t total() const { return total_; }

 private:
  void skip_empty_steps();

  const Work* work_;
  std::size_t step_ = 0;
  std::uint64_t repetition_ = 0;
  std::size_t action_ = 0;
  std::size_t earlier_actions_ = 0;
  std::vector<std::size_t> slots_;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
};

/// Who did what, and what the kernels had to say.
struct Ledger {
  void credit(const Device& device, std::uint64_t items, std::chrono::nanoseconds time);
  void warn(std::span<const Warning> more);

  std::vector<WorkReport::Worker> workers;
  std::vector<Warning> warnings;
};

/// A job that runs in pieces. Up to `cursor` its results are safe on the host.
struct Run {
  Run(const Work& job, std::span<const Cut> its_cuts, Crew& its_crew, const WorkCalls& its_calls, Splitting how);

  void show_progress(double actions_done) const;
  void print(const std::string& text) const;
  /// What the next action needs of the slot, that the worker does not hold yet: from its cache, another worker or the
  /// host.
  void supply(Worker& to, std::size_t slot, const RangeSet& needs);
  /// Comes between the `supply` for an action and the action.
  void finish_supplies();
  void deliver_outputs();

  const Work& work;
  std::span<const Cut> cuts;  ///< By `Cursor::action`.
  Crew& crew;
  const WorkCalls& calls;
  Splitting splitting;
  Cursor cursor;
  std::vector<HostBuffer> host;                  ///< By slot.
  std::vector<RangeSet> stale;                   ///< By slot: bytes that only workers have as they now are.
  std::vector<std::optional<Content>> contents;  ///< By slot: what it starts with, if workers may cache that.
  Ledger ledger;
  bool spreads = true;  ///< Whether a worker that has a large input passes it on.

  struct Fetch {
    Worker* to;
    Ticket ticket;
    std::size_t slot;
    ByteRange range;
  };
  std::vector<Fetch> fetches;  ///< Offered, and still to be added to their lists.
};

/// Runs the next action, with its inputs from the host and its results back there.
void run_dealt(Run& run);
/// Runs the rest of the job on slabs that stay on the workers. Returns early if they do not fit there, or keep failing.
void run_resident(Run& run);

}  // namespace clpool::schedule
