#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <string>

#include "daemon/listener/listener.hpp"

namespace clpool {

/// Gives each request that may wait, for the disk, the compiler or its caller, a thread of its own.
class RequestThreads {
 public:
  /// Cuts the requests' connections, and waits for their threads.
  ~RequestThreads();

  /// Throws `limit`, and leaves `arrival` as it is, if `group` has `limit` requests under way.
  void start(Arrival& arrival, const std::string& group, std::size_t limit, std::function<void(Arrival&)> serve);

 private:
  struct Request {
    std::string group;
    Fd socket;  ///< A copy, which stays good when the connection is handed on or closed.
  };

  std::mutex mutex_;
  std::condition_variable ended_;
  std::list<Request> requests_;
};

}  // namespace clpool
