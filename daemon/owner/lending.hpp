#pragma once

#include "common/state/home.hpp"
#include "daemon/owner/owner_service.hpp"

namespace clpool {

class SessionHost;

/// What the owner last said with pause, drain or resume.
wire::Lending stored_lending(const Home& home);

/// Adds those requests to the service. `sessions` is null where no daemon runs.
void handle_lending(OwnerService& service, const Home& home, SessionHost* sessions);

}  // namespace clpool
