#pragma once

#include <span>
#include <string>
#include <vector>

namespace clpool {
namespace wire {
class Kernel;
}

/// Checks an owner's declarations, each `[KERNEL.]PARAMETER=read|write|readwrite`, against what the kernels' code
/// does. Without `KERNEL.`, a declaration is about every kernel that has a buffer of that name.
/// Throws `usage` for a malformed one, `bad_argument` for an unknown name and `bad_access` for a contradiction.
/// Returns hints, one line each, about declarations that add nothing.
std::vector<std::string> check_declared_access(std::span<const wire::Kernel* const> kernels,
                                               std::span<const std::string> declarations);

}  // namespace clpool
