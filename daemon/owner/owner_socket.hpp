#pragma once

#include <string>
#include <thread>

#include "common/base/fd.hpp"
#include "common/state/home.hpp"
#include "daemon/owner/owner_service.hpp"

namespace clpool {

/// Serves the node's owner, and root, on a Unix socket in the state folder. Each request has a thread of its own, so
/// that a slow compile never delays a `disallow`.
class OwnerSocket {
 public:
  /// The caller must be the only daemon of this home.
  OwnerSocket(const Home& home, const OwnerService& service);
  OwnerSocket(const OwnerSocket&) = delete;
  OwnerSocket& operator=(const OwnerSocket&) = delete;
  /// Waits for the requests in progress.
  ~OwnerSocket();

 private:
  void accept_requests(const std::stop_token& stop) const;

  const OwnerService& service_;
  std::string token_;
  Fd listener_;
  std::jthread acceptor_;
};

}  // namespace clpool
