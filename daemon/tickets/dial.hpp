#pragma once

#include "common/identity/peers.hpp"
#include "daemon/tickets/courier.hpp"

namespace clpool {

/// Connects this node's session `receiver` to one on another worker, at the addresses that the roster gives for that
/// key.
TlsStream dial_link(const Peers& peers, const LinkEnd& source, std::uint64_t receiver);
/// Both ends of a link between two sessions of this node.
std::pair<TlsStream, TlsStream> link_within(const TlsContext& tls);

}  // namespace clpool
