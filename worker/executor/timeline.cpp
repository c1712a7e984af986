#include "worker/executor/timeline.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <clpool/error.hpp>

namespace clpool {
namespace {

constexpr std::chrono::milliseconds brief_run{2};
constexpr std::chrono::microseconds min_nap{20};
constexpr std::chrono::milliseconds max_nap{5};

}  // namespace

void give_up(SharedArea& area, std::string_view reason) {
  reason.copy(area.last_words.data(), area.last_words.size() - 1);
  ::_exit(1);
}

Timeline::Timeline(const cl::Context& context, const cl::Device& device, SharedArea& area)
    : area_(area), calls_back_promptly_((device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0) {
  // By default, Linux may stretch a nap by 50 microseconds.
  ::prctl(PR_SET_TIMERSLACK, 1000);
  cl_int status = CL_SUCCESS;
  plain_queue_ = cl::CommandQueue(context, device, 0, &status);
  check(status, "making a queue");
  profiling_queue_ = cl::CommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
  check(status, "making a queue");
}

void Timeline::note_issued(cl_event event) {
  next_.event = cl::Event(event);
  if (timed_ != nullptr) {
    if (timed_->size() == 2) timed_->pop_back();
    timed_->push_back(next_.event);
  }
  area_.progress.step();
  mark_follows_ = false;
  ++unmarked_commands_;
  ++commands_in_flight_;
}

void Timeline::then(std::function<void()> step) {
  steps_.push_back(std::move(step));
  ++next_.steps;
}

void Timeline::watch(const Watched& dispatch, std::uint64_t budget_ms) {
  next_.dispatch = dispatch;
  next_.budget_ms += budget_ms;
}

void Timeline::mark() {
  if (unmarked_commands_ == 0 && next_.steps == 0) return;
  if (unmarked_commands_ > 0) {
    const auto compiling = area_.progress.while_compiling(next_.budget_ms > 0);
    cl_int status = next_.event() != nullptr ? CL_SUCCESS : queue_->enqueueMarkerWithWaitList(nullptr, &next_.event);
    if (status == CL_SUCCESS) status = queue_->flush();
    if (status != CL_SUCCESS) give_up(area_, fmt::format("its driver gave OpenCL error {}", status));
  }
  next_.commands = std::exchange(unmarked_commands_, 0);
  area_.progress.queued_budget_ms.store(queued_budget_ms_ += next_.budget_ms, std::memory_order_relaxed);
  marks_.push_back(std::exchange(next_, {}));
  if (marks_.size() == 1) start_oldest();
}

void Timeline::mark_open_ended(std::shared_ptr<bool> brief) {
  next_.counted_long = !*brief;
  long_marks_ += next_.counted_long ? 1 : 0;
  next_.brief = std::move(brief);
  mark();
}

void Timeline::use_profiling(bool on) {
  auto* wanted = on ? &profiling_queue_ : &plain_queue_;
  if (queue_ == wanted) return;
  drain();
  queue_ = wanted;
}

void Timeline::start_oldest() {
  Watch& watch = area_.watch;
  watch.deadline = 0;
  if (marks_.empty()) return;
  const Mark& oldest = marks_.front();
  oldest_started_ = Clock::now();
  if (oldest.budget_ms == 0) return;
  constexpr auto relaxed = std::memory_order_relaxed;
  watch.list.store(oldest.dispatch.list, relaxed);
  watch.command.store(oldest.dispatch.command, relaxed);
  watch.program.store(oldest.dispatch.program, relaxed);
  watch.kernel.store(oldest.dispatch.kernel, relaxed);
  watch.timeout_ms.store(oldest.dispatch.timeout_ms, relaxed);
  watch.deadline = (oldest_started_ + std::chrono::milliseconds(oldest.budget_ms)).time_since_epoch().count();
}

bool Timeline::is_done(const Mark& mark) {
  if (mark.event() == nullptr) return true;
  cl_int state = CL_QUEUED;
  const cl_int status = mark.event.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &state);
  if (status != CL_SUCCESS || state < 0) {
    give_up(area_, fmt::format("a command failed with OpenCL error {}", status != CL_SUCCESS ? status : state));
  }
  return state == CL_COMPLETE;
}

bool Timeline::retire() {
  bool any = false;
  while (!marks_.empty() && is_done(marks_.front())) {
    const Mark done = std::move(marks_.front());
    marks_.pop_front();
    area_.progress.step();
    if (done.brief) *done.brief = Clock::now() - oldest_started_ < brief_run;
    long_marks_ -= done.counted_long ? 1 : 0;
    commands_in_flight_ -= done.commands;
    area_.progress.queued_budget_ms.store(queued_budget_ms_ -= done.budget_ms, std::memory_order_relaxed);
    start_oldest();
    for (std::size_t i = 0; i < done.steps; ++i) {
      steps_.front()();
      steps_.pop_front();
    }
    any = true;
  }
  return any;
}

// clFinish and clWaitForEvents burn a core on some drivers, and NVIDIA's calls back up to 20 ms late.
std::chrono::nanoseconds Timeline::arrange_wake_up() {
  if (marks_.empty()) return {};
  if (!calls_back_promptly_)
    return std::clamp<Clock::duration>((Clock::now() - oldest_started_) / 32, min_nap, max_nap);
  if (!std::exchange(marks_.front().has_callback, true)) {
    marks_.front().event.setCallback(
        CL_COMPLETE, [](cl_event, cl_int, void* area) { static_cast<SharedArea*>(area)->wake_executor(); }, &area_);
  }
  // A command that fails may not call back.
  return std::chrono::milliseconds(100);
}

bool Timeline::sleep_unless(const std::function<bool()>& progress) {
  if (marks_.empty()) area_.progress.step();
  const auto limit = arrange_wake_up();
  area_.executor_asleep = 1;
  const bool early = progress();
  if (!early) area_.executor_asleep.sleep_while(1, limit);
  area_.executor_asleep = 0;
  return early || progress();
}

void Timeline::wait_until(const std::function<bool()>& ready) {
  if (ready()) return;
  mark();
  const auto progress = [&] { return retire() || ready(); };
  while (!ready()) {
    if (progress() || (marks_.empty() ? idle_spinner_ : device_spinner_).spin(progress)) continue;
    // With nothing on the device, a wake-up that brings no work means that a list is about to arrive.
    while (!sleep_unless(progress) && !(marks_.empty() && woken_spinner_.spin(progress))) {
    }
  }
}

void Timeline::drain() {
  mark();
  wait_until([&] { return marks_.empty(); });
}

void Timeline::finish() {
  drain();
  queue_->finish();
}

}  // namespace clpool
