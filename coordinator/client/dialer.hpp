#pragma once

#include <clpool/session.hpp>
#include <functional>

#include "common/transport/tls.hpp"
#include "proto/hello.pb.h"

namespace clpool::client {

struct Greeted {
  TlsStream stream;
  wire::Welcome welcome;
};

/// Connects to one worker, authenticates it, completes and sends the Hello, and throws if that is refused. Several
/// threads may call it at once.
using Dialer = std::function<Greeted(wire::Hello)>;

/// The session keeps `dial`, for its lanes, until it closes.
Session open_session(Dialer dial, const Device& device);

}  // namespace clpool::client
