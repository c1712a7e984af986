#pragma once

#include <string>

#include "worker/compiler/rewrite/unit.hpp"

namespace clpool {

/// The kernel that the driver sees, as worker/launch_abi.hpp describes it. It binds the windows, clears local memory,
/// calls the user's kernel as a function, and reports that function's fault. With `hides_sizes`, the driver cannot
/// tell how large a variable is, and so cannot take one of the kernel's own guards for a check. Nor can it tell
/// that a guard around a barrier parts the group, for which PoCL makes no code at all.
std::string write_entry(Unit& unit, const clang::FunctionDecl& function, const wire::Kernel& kernel, bool hides_sizes);

}  // namespace clpool
