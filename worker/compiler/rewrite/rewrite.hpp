#pragma once

#include <clpool/error.hpp>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "worker/compiler/analysis/check_numbers.hpp"

namespace clang {
class ASTContext;
}

namespace clpool {

/// Marks a kernel that cannot be made safe. The rest of its program is not affected.
void refuse_kernel(wire::Kernel& kernel, const Error& reason);

/// Adds the text, sites and objects to a program whose kernels are described. A kernel that is refused, or that the
/// device cannot run, gets an obstacle and is left out.
void rewrite(const clang::ASTContext& context, const wire::Device& device, const CheckNumbers& checks,
             wire::CompiledProgram& program);

}  // namespace clpool
