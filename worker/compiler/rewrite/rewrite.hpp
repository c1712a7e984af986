#pragma once

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clang {
class ASTContext;
}

namespace clpool {

/// Adds the text, sites and objects to a program whose kernels are described. Throws `build_failed` with a line for
/// each kernel that cannot be made safe.
void rewrite(const clang::ASTContext& context, const wire::Device& device, wire::CompiledProgram& program);

}  // namespace clpool
