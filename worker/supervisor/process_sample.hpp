#pragma once

#include <sys/types.h>

#include <cstdint>

#include "common/base/fd.hpp"

namespace clpool {

/// What Linux says of a process and its descendants, such as the linker that a driver has started.
struct ProcessSample {
  /// One that cannot be read counts as runnable.
  static ProcessSample of(pid_t pid);

  Clock::duration cpu_time{};
  std::uint64_t pages_read = 0;  ///< From a disk or swap.
  bool runnable = false;         ///< Some thread has a core, or is waiting for one.
  bool stopped = false;          ///< By a signal or a debugger.
};

/// Cheaper than a whole sample.
bool is_stopped(pid_t pid);

}  // namespace clpool
