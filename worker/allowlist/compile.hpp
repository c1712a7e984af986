#pragma once

#include <string>

#include "proto/compiler.pb.h"

namespace clpool {

/// Runs clpool-compiler. Throws its refusal, or `build_failed` if it crashes or takes too long.
wire::CompiledProgram run_compiler(const wire::CompileRequest& request);

/// Changes when clpool-compiler is rebuilt or upgraded.
std::string compiler_build();

/// What a node with no device checks kernels against.
wire::Device generic_device();
/// `device` as it would be with doubles and halves.
wire::Device with_every_float(wire::Device device);

}  // namespace clpool
