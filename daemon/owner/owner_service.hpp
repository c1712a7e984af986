#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "proto/owner.pb.h"
#include "worker/allowlist/allowlist.hpp"

namespace clpool {

/// Carries out what the node's owner asks, whether in the running daemon or in one that was started for the purpose.
class OwnerService {
 public:
  /// It may be called on several threads at once, and refuses by throwing.
  using Handler = std::function<wire::OwnerReply(const wire::OwnerRequest&)>;

  /// Handles the allowlist's requests. `devices` is called only for those that compile.
  OwnerService(Allowlist& allowlist, const std::function<std::vector<wire::Device>()>& devices);

  /// Adds a kind of request. Call it before anything is served.
  void handle(wire::OwnerRequest::RequestCase kind, Handler handler) { handlers_[kind] = std::move(handler); }

  /// Answers one request on a stream socket. The request must carry `token`.
  void serve(int socket, std::string_view token = {}) const;

 private:
  wire::OwnerReply answer(const wire::OwnerRequest& request, std::string_view token) const;

  std::map<wire::OwnerRequest::RequestCase, Handler> handlers_;
};

}  // namespace clpool
