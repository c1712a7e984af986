#include "common/base/fd.hpp"

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <limits>

namespace clpool {

int poll_timeout(Deadline deadline) {
  if (deadline == never) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  return static_cast<int>(std::clamp<decltype(left)>(left, 0, std::numeric_limits<int>::max()));
}

bool wait_for(int fd, short events, Deadline deadline) {
  pollfd watched{fd, events, 0};
  int ready = 0;
  do {
    ready = ::poll(&watched, 1, poll_timeout(deadline));
  } while (ready < 0 && errno == EINTR);
  return ready != 0;
}

}  // namespace clpool
