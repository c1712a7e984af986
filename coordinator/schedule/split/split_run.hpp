#pragma once

#include "coordinator/schedule/crew.hpp"
#include "coordinator/schedule/ledger.hpp"
#include "coordinator/schedule/split/cursor.hpp"
#include "coordinator/schedule/split/host_buffer.hpp"

namespace clpool::schedule {

/// A job that runs in pieces. Up to `cursor` its results are safe on the host.
struct SplitRun {
  SplitRun(const Work& job, std::span<const Cut> its_cuts, Crew& its_crew, const WorkCalls& its_calls, Splitting how);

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

 private:
  /// Returns the bytes that will come that way.
  RangeSet fetch_from_others(Worker& to, std::size_t slot, const RangeSet& wanted);
};

/// Runs the next action, with its inputs from the host and its results back there.
void run_dealt(SplitRun& run);
/// Runs the rest of the job on slabs that stay on the workers. Returns early if they do not fit there, or keep failing.
void run_resident(SplitRun& run);

}  // namespace clpool::schedule
