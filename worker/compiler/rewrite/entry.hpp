#pragma once

#include <string>

#include "worker/compiler/rewrite/unit.hpp"

namespace clpool {

/// The kernel that the driver sees, as worker/launch_abi.hpp describes it. It binds the windows, clears local memory,
/// calls the user's kernel as a function, and reports that function's fault.
std::string write_entry(Unit& unit, const clang::FunctionDecl& function, const wire::Kernel& kernel);

}  // namespace clpool
