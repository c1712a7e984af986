#pragma once

#include <unistd.h>

#include <chrono>
#include <utility>

namespace clpool {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline never = Deadline::max();

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// The timeout argument of poll(2) that ends at `deadline`.
int poll_timeout(Deadline deadline);
/// Waits for poll(2) `events`, an error or a hang-up. False if the deadline came first.
bool wait_for(int fd, short events, Deadline deadline);

}  // namespace clpool
