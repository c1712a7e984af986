#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/process.hpp"
#include "common/identity/membership.hpp"
#include "common/transport/address.hpp"

namespace clpool {

/// Says where this daemon listens: in a signed record, and by mDNS.
class Presence {
 public:
  Presence(Membership& membership, Address bound, bool mdns)
      : membership_(membership), bound_(std::move(bound)), mdns_(mdns) {}

  /// Follows the machine's addresses. True if they have changed.
  bool update();
  /// Whether this daemon uses mDNS. One on loopback never does.
  bool uses_mdns() const { return mdns_ && !all_loopback(addresses_); }

 private:
  void announce(bool moved);

  Membership& membership_;
  const Address bound_;
  const bool mdns_;
  std::vector<std::string> addresses_;
  std::unique_ptr<Process> announcer_;
  Deadline next_announcement_{};
};

}  // namespace clpool
