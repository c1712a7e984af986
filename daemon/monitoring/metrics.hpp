#pragma once

#include <memory>
#include <string>
#include <vector>

#include "proto/device.pb.h"

namespace clpool {

class Membership;
class SessionHost;

/// Answers Prometheus over HTTP, on threads of its own. Everything is gathered when it asks, so jobs pay nothing.
class MetricsServer {
 public:
  MetricsServer(const std::string& address, const Membership& membership, const std::vector<wire::Device>& devices,
                const SessionHost& sessions);
  ~MetricsServer();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace clpool
