#pragma once

#include <sched.h>

#include <algorithm>
#include <chrono>

#include "common/base/fd.hpp"

namespace clpool {

/// Waits without sleeping for a moment, since a sleep and its wake-up cost more than a small job. It tries ever more
/// rarely while that does not pay, and leaves the core to any thread that wants it.
class Spinner {
 public:
  /// `extra` is for a wait that is known to take longer.
  template <class Ready>
  bool spin(Ready ready, std::chrono::nanoseconds extra = {}) {
    if (skips_ > 0) {
      --skips_;
      return false;
    }
    const auto limit = Clock::now() + patience + extra;
    do {
      if (ready()) {
        next_skips_ /= 2;
        return true;
      }
      ::sched_yield();
    } while (Clock::now() < limit);
    skips_ = next_skips_;
    next_skips_ = std::min(2 * next_skips_ + 1, max_skips);
    return false;
  }

 private:
  static constexpr std::chrono::microseconds patience{200};
  static constexpr unsigned max_skips = 31;
  unsigned skips_ = 0;
  unsigned next_skips_ = 0;
};

/// Wakes a thread that polls `fd()`, from any thread or process that has the descriptor.
class Doorbell {
 public:
  Doorbell();
  explicit Doorbell(Fd fd) : fd_(std::move(fd)) {}

  int fd() const { return fd_.get(); }
  void ring() const;
  void clear() const;

 private:
  Fd fd_;
};

}  // namespace clpool
