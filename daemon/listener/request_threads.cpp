#include "daemon/listener/request_threads.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "common/base/fail.hpp"

namespace clpool {

RequestThreads::~RequestThreads() {
  std::unique_lock lock(mutex_);
  for (const auto& request : requests_) ::shutdown(request.socket.get(), SHUT_RDWR);
  ended_.wait(lock, [&] { return requests_.empty(); });
}

void RequestThreads::start(Arrival& arrival, const std::string& group, std::size_t limit,
                           std::function<void(Arrival&)> serve) {
  const std::lock_guard lock(mutex_);
  if (std::cmp_greater_equal(std::ranges::count(requests_, group, &Request::group), limit)) {
    fail(ErrorKind::limit, "{} such requests are under way, which is the limit; try again shortly", limit);
  }
  std::list<Request> added;
  added.push_back({group, Fd(::fcntl(arrival.stream.fd(), F_DUPFD_CLOEXEC, 0))});
  std::thread([this, place = added.begin(), serve = std::move(serve), owned = std::move(arrival)]() mutable {
    {
      // The connection closes before the daemon is free to exit.
      Arrival served = std::move(owned);
      serve(served);
    }
    const std::lock_guard ending(mutex_);
    requests_.erase(place);
    ended_.notify_all();
  }).detach();
  requests_.splice(requests_.end(), added);
}

}  // namespace clpool
