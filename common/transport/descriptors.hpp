#pragma once

#include "common/base/fd.hpp"

namespace clpool {

/// Two connected Unix stream sockets. `flags` are those of socket(2).
std::pair<Fd, Fd> socket_pair(int flags = 0);
/// Makes a connection to the process at the other end of a Unix socket, without any address that others could reach.
Fd connect_through(int channel);
/// Waits for the next such connection. Empty when the other process has gone.
Fd accept_through(int channel);

}  // namespace clpool
