#pragma once

#include <string>

#include "worker/compiler/rewrite/unit.hpp"

namespace clpool {

/// The kernel that the driver launches, as worker/launch_abi.hpp describes it. It calls the rewritten `function`.
/// Records its form and limits in `kernel`. Where the device cannot run it, that has the obstacle and the text is
/// empty.
std::string write_entry(Unit& unit, const clang::FunctionDecl& function, int index, wire::Kernel& kernel);

}  // namespace clpool
