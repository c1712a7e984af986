#pragma once

// The library runs inside other people's programs, which may fork at any time. The child gets only the forking thread,
// so a lock that another thread held stays locked there, and it shares the parent's sockets.

#include "common/base/fd.hpp"

namespace clpool {

/// Tells whether an object was made by this process, or copied into it by a fork.
class ProcessMark {
 public:
  ProcessMark();
  bool is_inherited() const;

 private:
  unsigned forks_;
};

/// While one exists, a fork by another thread waits. It is for short work that takes a lock which the child may need,
/// such as those inside OpenSSL and SQLite. A thread may nest them.
class ForkDelay {
 public:
  ForkDelay() { begin(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { end(); }

  static void begin();
  static void end();
};

/// A mutex that a forked child always finds unlocked.
template <class Mutex>
class ForkSafe {
 public:
  void lock() {
    ForkDelay::begin();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkDelay::end();
  }

 private:
  Mutex mutex_;
};

/// A descriptor that a forked child closes at once, so that a connection ends with the process that made it.
class CloseOnForkFd {
 public:
  explicit CloseOnForkFd(Fd fd);
  CloseOnForkFd(const CloseOnForkFd&) = delete;
  CloseOnForkFd& operator=(const CloseOnForkFd&) = delete;
  ~CloseOnForkFd();

  int get() const { return fd_; }

 private:
  int fd_;
  ProcessMark mark_;
};

}  // namespace clpool
