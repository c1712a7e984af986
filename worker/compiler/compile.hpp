#pragma once

#include "proto/compiler.pb.h"

namespace clpool {

/// Throws `build_failed`, with the compiler's messages, if the source is wrong or cannot be made safe.
wire::CompiledProgram compile(const wire::CompileRequest& request);

}  // namespace clpool
