#pragma once

#include <deque>
#include <map>
#include <unordered_set>

#include "coordinator/client/segment.hpp"

namespace clpool::client {

using Segments = std::deque<std::unique_ptr<Segment>>;

/// Merges a session's queues into the one order in which the worker runs them: a segment that waits for an event stays
/// here, with the rest of its queue, until the signal has gone ahead of it. It does no I/O and reads no clock.
class Sequencer {
 public:
  void add(std::unique_ptr<Segment> segment, Deadline now);
  /// Abandons the segments of the submission that are still here.
  void cancel(const Submission& submission, Deadline now);

  bool holds_any() const { return !held_.empty(); }
  /// When the first wait runs out of patience, in a session that has had nothing to do since `idle_since`.
  Deadline next_expiry(Deadline idle_since) const;
  /// Lets such a wait go ahead without its signal, for the worker to refuse.
  void expire(Deadline idle_since, Deadline now);

  /// In the order for the worker. The caller takes from the front.
  Segments ready;
  Segments take_all();

 private:
  struct Held {
    Segments segments;
    Deadline since;
    Deadline expiry(Deadline idle_since) const;
  };
  bool may_go(const Segment& segment) const { return segment.waits_for == 0 || signalled_.contains(segment.waits_for); }
  /// True if it signals.
  bool release(std::unique_ptr<Segment> segment);
  /// Null if no queue can move.
  Held* next_to_go();
  void release_held(Deadline now);

  std::map<std::uint32_t, Held> held_;
  std::unordered_set<std::uint64_t> signalled_;
};

}  // namespace clpool::client
