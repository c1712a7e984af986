#pragma once

#include <span>

#include "proto/owner.pb.h"
#include "worker/allowlist/allowlist.hpp"

namespace clpool {

// What an owner does to the allowlist. Each does all that it is asked or, if it throws, nothing.

/// Compiles each source for the devices first. It must compile for at least one, missing float types aside.
wire::OwnerReply allow(Allowlist& allowlist, const wire::Allow& request, std::span<const wire::Device> devices);
/// Only compiles, for a generic device.
wire::OwnerReply try_compile(BuildCache& cache, const wire::Allow& request);
wire::OwnerReply disallow(Allowlist& allowlist, const wire::Disallow& request);

/// What the origin of a shipped source starts with.
inline constexpr std::string_view builtin_origin = "builtin:";

}  // namespace clpool
