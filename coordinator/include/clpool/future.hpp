#pragma once

#include <chrono>
#include <clpool/error.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace clpool {
namespace client {
struct Submission;
}

enum class CommandStatus {
  done,
  failed,
  abandoned,  ///< Its list failed elsewhere. It may or may not have run.
};

/// On the device's own clock. Both are 0 for a command that gave the device nothing to do.
struct Timing {
  std::chrono::nanoseconds start{};
  std::chrono::nanoseconds end{};
};

/// An out-of-bounds access under `OutOfBounds::zero`.
struct Warning {
  std::uint32_t command = 0;
  std::string kernel;
  std::string message;
};

/// How a list ended.
struct Report {
  std::optional<Error> error;
  std::vector<Timing> timings;  ///< One for each command, if the list was `timed`.
  std::vector<Warning> warnings;
  std::string printed;  ///< What kernels wrote with printf, as they wrote it.

  CommandStatus status(std::uint32_t command) const;
};

struct Progress {
  std::uint64_t bytes_moved = 0;
  std::uint64_t bytes_to_move = 0;
  std::uint64_t dispatches_done = 0;  ///< Brought up to date a few times a second.
  std::uint64_t dispatches = 0;
};

/// A submitted list. Copies share it, any thread may call it, and dropping it leaves the list running.
class Future {
 public:
  explicit Future(std::shared_ptr<client::Submission> state) : state_(std::move(state)) {}

  /// Waits, and throws the list's error if it failed.
  const Report& get() const&;
  Report get() const&& { return get(); }
  /// Waits. From then on the library does not touch the host memory that the list named.
  const Report& wait() const&;
  Report wait() const&& { return wait(); }
  /// True if the list has ended.
  bool wait_for(std::chrono::nanoseconds time) const;
  bool ready() const;
  Progress progress() const;

  /// Calls `done` exactly once, when the list has ended: on the session's own thread, or at once if it already has. It
  /// may submit, but must not throw.
  void then(std::function<void(const Report&)> done) const;

  /// Ends the list with `cancelled`, unless it finishes first. One that has not started is skipped. One that is on the
  /// device can be stopped only by ending the session, so the session's buffers are then lost.
  void cancel() const;

 private:
  std::shared_ptr<client::Submission> state_;
};

}  // namespace clpool
