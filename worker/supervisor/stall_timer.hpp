#pragma once

#include <optional>
#include <string>

#include "worker/supervisor/process_sample.hpp"

namespace clpool {

/// Tells a stuck executor from a slow one, by samples of its process while it makes no progress. Time in which it waits
/// for a core or a disk never counts against it.
class StallTimer {
 public:
  /// What the executor is doing, which decides how long that may take.
  enum class Task {
    starting,
    building,
    commands,    ///< Any but a dispatch.
    cpu_kernel,  ///< A dispatch on a CPU, which cannot run without CPU time.
    gpu_kernel,  ///< Waiting for a dispatch elsewhere, its own or another session's.
  };

  /// Says how the executor is stuck, if it is.
  std::optional<std::string> add(const ProcessSample& sample, Task task, Deadline now);
  /// Whether the last samples show that no kernel is running, whatever the executor last said.
  bool rules_out_kernel(Task task) const;

 private:
  std::optional<ProcessSample> last_;
  Deadline last_time_;
  Task task_ = Task::starting;
  Clock::duration stopped_{};
  Clock::duration asleep_{};
  Clock::duration computing_{};
};

}  // namespace clpool
