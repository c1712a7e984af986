#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "common/identity/membership.hpp"

// The changes that members make to the roster. Each throws `denied` if this node lacks the role, and takes effect on
// this node only, until its records are passed on.
namespace clpool {

struct Invitation {
  Roles roles{Roles::user};
  std::int64_t count = 1;  ///< How many nodes may join with it.
  std::chrono::seconds lifetime = std::chrono::hours(24);
  std::vector<std::string> addresses;  ///< Of this node's daemon, which alone can redeem it.
};

wire::Link invite(Membership& membership, const Invitation& invitation);
/// Admits the holder of `key` if the secret is that of a link that is still good. A refusal leaves the link as it was.
void redeem(Membership& membership, const std::string& secret, const std::string& key, const std::string& name);

void set_roles(Membership& membership, const std::string& name, Roles roles);
void evict(Membership& membership, const std::string& name);
/// Any member may evict itself.
void leave(Membership& membership);

/// Whether this node is an admin, and no other member is.
bool is_last_admin(const Membership& membership);

}  // namespace clpool
