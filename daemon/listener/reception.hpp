#pragma once

#include <mutex>

#include "common/identity/membership.hpp"
#include "daemon/listener/listener.hpp"
#include "daemon/listener/request_threads.hpp"
#include "daemon/listener/requests.hpp"

namespace clpool {

/// Decides by the roster what each connection may do, and passes it on to whatever does that.
class Reception {
 public:
  Reception(Membership& membership, Worker worker) : membership_(membership), worker_(std::move(worker)) {}

  /// Never waits.
  void receive(Arrival arrival);
  /// Ends the sessions that the roster no longer permits. Any thread may call it.
  void enforce_roster();

 private:
  void open_session(Arrival& arrival);
  void serve_request(Arrival& arrival);
  void refuse(Arrival& arrival, const std::exception& reason);

  Membership& membership_;
  const Worker worker_;
  /// Keeps an eviction from slipping between a session's check and its start.
  std::mutex admission_mutex_;
  RequestThreads threads_;
};

}  // namespace clpool
