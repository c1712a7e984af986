#pragma once

namespace clang {
class ASTContext;
}

namespace clpool {

/// Links translation units that were parsed into one tree, each without seeing the others' names, as C does: each use
/// of a function or variable that its own unit only declares comes to point at another unit's external definition.
/// Throws `build_failed` if a name has two such definitions, or if a use and its definition differ in type.
void link_units(clang::ASTContext& context);

}  // namespace clpool
