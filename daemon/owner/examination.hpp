#pragma once

#include "daemon/owner/owner_service.hpp"

namespace clpool {

/// Adds the request with which `clpool doctor` sees the machine as the daemon does, under its user and its unit.
void handle_examination(OwnerService& service, const std::function<std::vector<wire::Device>()>& devices);

}  // namespace clpool
