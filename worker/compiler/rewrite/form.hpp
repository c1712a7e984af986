#pragma once

#include "worker/compiler/rewrite/unit.hpp"

namespace clpool {

/// Records in `kernel` how the unit's device is to run it, and in groups of how many items, or else the obstacle.
void choose_form(Unit& unit, const clang::FunctionDecl& function, wire::Kernel& kernel);

}  // namespace clpool
