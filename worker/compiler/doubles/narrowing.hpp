#pragma once

// Doubles on a device that has none. Its source is parsed with -cl-single-precision-constant, so a double that remains
// in the syntax tree is one that the author asked for.

#include <memory>
#include <string>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clang {
class ASTConsumer;
class CompilerInstance;
class FunctionDecl;
class Stmt;
}  // namespace clang

namespace clpool {

inline constexpr const char* single_precision_constants = "-cl-single-precision-constant";

/// Whether `node` converts a literal such as `0.5` to float or half, which takes no double when the kernel runs.
bool is_narrowed_literal(const clang::Stmt& node);

/// Sets `needs_fp64` if the kernel computes with doubles on a device that has them. On one without, the kernel also
/// gets an obstacle, unless its only doubles were constants, which are now floats.
void note_doubles(const clang::FunctionDecl& function, const wire::Source& source, const wire::Device& device,
                  wire::Kernel& kernel);

/// For a device without doubles Clang declares no built-in function on them, so a function that calls one does not
/// compile. The result wraps `consumer`, takes such a function's errors out of `log`, and leaves it a body that only
/// needs doubles. The source's other kernels can then still run.
std::unique_ptr<clang::ASTConsumer> excuse_double_functions(std::unique_ptr<clang::ASTConsumer> consumer,
                                                            clang::CompilerInstance& compiler, std::string& log);

}  // namespace clpool
