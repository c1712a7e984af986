#pragma once

#include <clpool/trace.hpp>

#include "coordinator/trace/record.hpp"

namespace clpool::trace {

/// Marks a scope in which this thread waits for a worker.
class Wait {
 public:
  explicit Wait(Awaited what) : what_(what), begin_(is_traced() ? Clock::now() : never) {}
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait() {
    if (begin_ != never) end();
  }

  /// Returns `answered`. A wait that times out takes time, but is no round trip.
  bool ends_with(bool answered) { return answered_ = answered; }

 private:
  void end() const;

  Awaited what_;
  Clock::time_point begin_;
  bool answered_ = true;
};

}  // namespace clpool::trace
