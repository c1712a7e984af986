#pragma once

#include "proto/kernel.pb.h"

namespace clang {
class ASTContext;
class FunctionDecl;
}  // namespace clang

namespace clpool {

/// Adds each parameter's access, and the footprint, to a kernel whose signature is filled in.
void analyse_kernel(clang::ASTContext& context, const clang::FunctionDecl& function, wire::Kernel& kernel);

}  // namespace clpool
