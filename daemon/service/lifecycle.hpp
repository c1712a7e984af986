#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <string>

namespace clpool {

class SessionHost;

/// The daemon's life as signals direct it and systemd is told of it. Without systemd, the telling does nothing.
class Lifecycle {
 public:
  /// Holds the signals back from every thread that starts later, so make it first.
  Lifecycle();

  struct Duties {
    /// Returns, unless the daemon is stuck. The watchdog is fed only after it has.
    std::function<void()> probe = [] {};
    std::function<void()> reload = [] {};
    /// Asked five times a second, if it is set.
    std::function<bool()> done;
  };

  /// Reports readiness, and runs until SIGTERM, SIGINT or `done`. True for SIGTERM, which asks for a drain.
  bool run(const std::string& status, const Duties& duties);
  /// Lets the jobs finish, until the time is up, all are idle or another signal comes.
  void drain(SessionHost& sessions, std::chrono::seconds time);

 private:
  /// 0 if none came in that time.
  int await_signal(std::chrono::microseconds time) const;

  sigset_t signals_{};
};

}  // namespace clpool
