#pragma once

#include "common/base/fd.hpp"

namespace clpool {

/// Makes a connection to the process at the other end of a Unix socket, without any address that others could reach.
Fd connect_through(int channel);
/// Waits for the next such connection. Empty when the other process has gone.
Fd accept_through(int channel);

}  // namespace clpool
