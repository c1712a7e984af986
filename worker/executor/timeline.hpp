#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "common/base/waiting.hpp"
#include "worker/executor/opencl.hpp"
#include "worker/shared_area.hpp"

namespace clpool {

/// Ends the executor over a fault that leaves its context useless, and tells the daemon why.
[[noreturn]] void give_up(SharedArea& area, std::string_view reason);

/// A dispatch, as the daemon's watch over deadlines needs to know it.
struct Watched {
  std::uint64_t list = 0;
  std::uint32_t command = 0;
  std::uint64_t program = 0;
  std::uint32_t kernel = 0;
  std::uint64_t timeout_ms = 0;
};

/// The device's one in-order queue. Commands go in without waiting; a mark now and then tells how far the device has
/// come, since an event for every command would cost more than a small kernel.
class Timeline {
 public:
  Timeline(const cl::Context& context, const cl::Device& device, SharedArea& area);

  /// Calls `enqueue(queue, event)`, which returns an OpenCL status.
  template <class Enqueue>
  void issue(std::string_view doing, Enqueue enqueue) {
    if (unmarked_commands_ >= commands_per_mark) mark();
    if (commands_in_flight_ >= max_in_flight) wait_until([&] { return commands_in_flight_ < max_in_flight; });
    cl_event event = nullptr;
    check(enqueue((*queue_)(), mark_follows_ || timed_ != nullptr ? &event : nullptr), doing);
    note_issued(event);
  }

  Progress& progress() { return area_.progress; }

  /// Says that a mark will follow the next command, whose own event can then serve as that mark.
  void expect_mark() { mark_follows_ = true; }
  /// Runs `step` on this thread once the device has done everything issued so far.
  void then(std::function<void()> step);
  void mark();

  /// Gives the commands since the last mark, which end with this dispatch, that much more time.
  void watch(const Watched& dispatch, std::uint64_t budget_ms);
  /// Like `mark`, after a dispatch that might run for long. `brief` learns whether it did not.
  void mark_open_ended(std::shared_ptr<bool> brief);
  /// Whether the device has work that is not known to be brief.
  bool may_take_long() const { return long_marks_ > 0; }
  /// Waits until it has only a few such dispatches, as what the driver has been given cannot be taken back.
  void await_short_backlog() {
    if (long_marks_ >= max_long_marks) wait_until([&] { return long_marks_ < max_long_marks; });
  }

  /// Keeps in `events` those of the first and the last command from now on; null stops that.
  void time_into(std::vector<cl::Event>* events) { timed_ = events; }
  void use_profiling(bool on);

  /// Runs the steps whose commands are done.
  bool retire();
  /// Waits until `ready()`, which only a step or the daemon can make true.
  void wait_until(const std::function<bool()>& ready);
  void drain();
  /// Drains, and has the driver write out what kernels have printed.
  void finish();

 private:
  struct Mark {
    cl::Event event;  ///< Null if no command came since the mark before.
    std::size_t commands = 0;
    std::size_t steps = 0;
    Watched dispatch;
    std::uint64_t budget_ms = 0;
    std::shared_ptr<bool> brief;
    bool counted_long = false;
    bool has_callback = false;
  };
  static constexpr std::size_t commands_per_mark = 64;
  /// Below what makes a driver block, as a blocked executor cannot keep the deadline current.
  static constexpr std::size_t max_in_flight = 512;
  static constexpr std::size_t max_long_marks = 4;

  void note_issued(cl_event event);
  bool is_done(const Mark& mark);
  void start_oldest();
  /// Returns how long to sleep at most, or 0 for no limit.
  std::chrono::nanoseconds arrange_wake_up();
  /// Returns `progress()`, from before or after the sleep.
  bool sleep_unless(const std::function<bool()>& progress);

  SharedArea& area_;
  bool calls_back_promptly_;
  cl::CommandQueue plain_queue_;
  cl::CommandQueue profiling_queue_;
  cl::CommandQueue* queue_ = &plain_queue_;
  std::vector<cl::Event>* timed_ = nullptr;

  Mark next_;
  std::size_t unmarked_commands_ = 0;
  bool mark_follows_ = false;
  std::deque<Mark> marks_;
  std::deque<std::function<void()>> steps_;
  std::size_t commands_in_flight_ = 0;
  std::size_t long_marks_ = 0;
  std::uint64_t queued_budget_ms_ = 0;
  Clock::time_point oldest_started_;
  Spinner device_spinner_;
  Spinner idle_spinner_;
  Spinner woken_spinner_;
};

}  // namespace clpool
