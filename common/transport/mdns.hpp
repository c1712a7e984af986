#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/process.hpp"
#include "proto/roster.pb.h"

// mDNS goes through the program clpool-mdns, so that nothing else links Avahi. Where that program or Avahi's daemon is
// missing, nothing is announced and nothing is found.
namespace clpool {

/// Announces a node for as long as the process lives. Null if it cannot start.
std::unique_ptr<Process> announce_node(const std::string& pool, const std::string& node,
                                       const std::vector<std::string>& addresses);

/// The nodes that claim to be of `pool`. It looks until `limit`, or until shortly after the first that is `wanted`.
std::vector<wire::Sighting> look_for_nodes(const std::string& pool, std::chrono::milliseconds limit,
                                           const std::function<bool(const wire::Sighting&)>& wanted);

}  // namespace clpool
