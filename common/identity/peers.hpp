#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/identity/exchange.hpp"
#include "common/identity/membership.hpp"
#include "common/transport/call.hpp"

namespace clpool {

/// A member's way to the daemons of its pool. Any thread may call it.
class Peers {
 public:
  explicit Peers(std::shared_ptr<Membership> membership, Connector connect = start_connecting);

  /// Redeems the link, and makes `home` a member.
  static Peers join(const Home& home, const wire::Link& link, const std::string& name);

  Membership& membership() const { return *membership_; }
  const TlsContext& tls() const { return tls_; }

  /// A call without its Hello for each member that has an address, this node included. The address that worked last
  /// comes first.
  std::vector<Call> daemons() const;
  /// Completes the Hellos, greets the nodes, and remembers where they answered.
  std::vector<Answer> call(std::vector<Call> calls, const Patience& patience) const;
  /// Brings this node's records level with theirs. An answer has an inventory if they differed, and no stream.
  std::vector<Answer> sync(std::vector<Call> calls, Kernels kernels, const Patience& patience = {}) const;
  /// The same with every daemon, without waiting long for those that are off.
  std::vector<Answer> sync_all(Kernels kernels) const;
  /// Looks by mDNS for nodes that are new or have moved, and syncs with them. True if one answered.
  bool discover(Kernels kernels) const;

 private:
  void remember(const Call& call, const Answer& answer) const;

  std::shared_ptr<Membership> membership_;
  TlsContext tls_;
  Connector connect_;
};

}  // namespace clpool
