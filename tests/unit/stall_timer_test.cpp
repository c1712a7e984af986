#include "worker/supervisor/stall_timer.hpp"

#include "tests/support/catch.hpp"

namespace clpool {
namespace {

using namespace std::chrono_literals;
using enum StallTimer::Task;

/// The second in which the process counts as stuck, or 0 if it lasts an hour. `change` makes each second's sample.
int stuck_after(StallTimer::Task task, auto change, Clock::duration gap = 1s) {
  StallTimer timer;
  ProcessSample sample;
  for (int second = 0; second < 3600; ++second) {
    change(sample, second);
    if (timer.add(sample, task, Deadline() + second * gap)) return second;
  }
  return 0;
}

TEST_CASE("an executor that sleeps or spins in its driver is stuck") {
  const auto sleeps = [](ProcessSample&, int) {};
  const auto polls = [](ProcessSample& sample, int) { sample.cpu_time += 10ms; };
  const auto spins = [](ProcessSample& sample, int) { sample = {sample.cpu_time + 4s, 0, true}; };
  CHECK(stuck_after(commands, sleeps) == 15);
  CHECK(stuck_after(commands, polls) == 15);
  CHECK(stuck_after(commands, spins) == 30);
  CHECK(stuck_after(building, sleeps) == 30);
  CHECK(stuck_after(building, spins) == 600);
  CHECK(stuck_after(cpu_kernel, sleeps) == 30);
  CHECK(stuck_after(gpu_kernel, [](ProcessSample& sample, int) { sample.stopped = true; }) == 5);
  // Kernels have deadlines of their own.
  CHECK(stuck_after(cpu_kernel, spins) == 0);
  CHECK(stuck_after(gpu_kernel, sleeps) == 0);
  // The machine was suspended between the samples.
  CHECK(stuck_after(commands, sleeps, 1h) == 15);
}

TEST_CASE("an executor on a loaded machine is not stuck") {
  CHECK(stuck_after(commands, [](ProcessSample& sample, int) { sample = {sample.cpu_time + 5ms, 0, true}; }) == 0);
  CHECK(stuck_after(commands, [](ProcessSample& sample, int second) { sample.pages_read = second / 3; }) == 0);
  const auto throttled = [](ProcessSample& sample, int second) {
    sample.stopped = true;
    sample.cpu_time += second % 3 == 0 ? 200ms : 0ms;
  };
  CHECK(stuck_after(building, throttled) == 0);
}

}  // namespace
}  // namespace clpool
