#pragma once

#include <vector>

#include "daemon/sessions/session_host.hpp"
#include "proto/hello.pb.h"
#include "worker/allowlist/allowlist.hpp"

namespace clpool {

/// The parts of the daemon that serve jobs.
struct Worker {
  std::vector<wire::Device> devices;
  Allowlist& allowlist;
  SessionHost& sessions;
};

/// Answers a member's question about this worker. May run the compiler.
void answer_request(const Worker& worker, const Peer& caller, const wire::Hello& hello, wire::Welcome& welcome);

}  // namespace clpool
