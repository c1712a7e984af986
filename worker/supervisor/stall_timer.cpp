#include "worker/supervisor/stall_timer.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clpool {
namespace {

using std::chrono::seconds;

constexpr seconds most_stopped{5};
/// A longer gap means that the daemon was held up too, as in a suspended machine.
constexpr seconds longest_sample{1};
constexpr seconds unlimited = std::chrono::hours(24 * 365);

struct StallLimits {
  seconds asleep;
  seconds computing;  ///< Some drivers spin while they wait.
  const char* doing;
};

StallLimits limits_of(StallTimer::Task task) {
  switch (task) {
    case StallTimer::Task::starting:
      return {seconds(30), seconds(30), "starting"};
    case StallTimer::Task::building:
      return {seconds(30), seconds(600), "building or launching a kernel"};
    case StallTimer::Task::commands:
      return {seconds(15), seconds(30), "making or moving a buffer"};
    case StallTimer::Task::cpu_kernel:
      return {seconds(30), unlimited, "running a list"};
    case StallTimer::Task::gpu_kernel:
      break;
  }
  return {unlimited, unlimited, "running a list"};
}

}  // namespace

std::optional<std::string> StallTimer::add(const ProcessSample& sample, Task task, Deadline now) {
  const auto before = std::exchange(last_, sample);
  const auto period = std::min<Clock::duration>(now - std::exchange(last_time_, now), longest_sample);
  if (std::exchange(task_, task) != task) asleep_ = computing_ = {};
  if (!before) return {};

  const auto cpu = std::clamp(sample.cpu_time - before->cpu_time, {}, period);
  computing_ += cpu;
  stopped_ = sample.stopped && before->stopped && cpu == Clock::duration() ? stopped_ + period : Clock::duration();
  // Polling takes a little CPU time too.
  if (cpu >= period / 10 || sample.pages_read != before->pages_read) {
    asleep_ = {};
  } else if (!sample.runnable) {
    asleep_ += period;
  }

  const StallLimits limits = limits_of(task);
  if (stopped_ >= most_stopped) return fmt::format("its process has been stopped for {} s", most_stopped.count());
  if (asleep_ >= limits.asleep)
    return fmt::format("its driver has done nothing for {} s while {}", limits.asleep.count(), limits.doing);
  if (computing_ >= limits.computing)
    return fmt::format("its driver has computed for {} s with no result while {}", limits.computing.count(),
                       limits.doing);
  return {};
}

bool StallTimer::rules_out_kernel(Task task) const {
  return last_ && (last_->stopped || (task == Task::cpu_kernel && asleep_ >= std::chrono::milliseconds(500)));
}

}  // namespace clpool
