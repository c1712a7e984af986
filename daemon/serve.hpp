#pragma once

#include <string>

namespace clpool {

/// Serves the pool of this machine's node, until SIGTERM or SIGINT. `listen` overrides the config unless it is empty.
void serve_pool(const std::string& listen);

/// False at once if the node is in a pool. Otherwise it waits for that, or for a signal.
bool await_pool();

/// Carries out one command of the owner, for the parent process, on a node whose daemon is not running.
void serve_owner();

/// Serves the parent process alone, as Pool::local asks, and for as long as that lives.
void serve_parent();

}  // namespace clpool
