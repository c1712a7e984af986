#pragma once

#include "worker/executor/opencl.hpp"
#include "worker/shared_area.hpp"

namespace clpool {

/// Has a GPU's driver pin the staging area until the process ends, which speeds transfers several times over. A driver
/// that would keep a copy instead is not given it. The area must hold nothing yet, as a driver may overwrite it.
void pin_staging(const cl::Context& context, const cl::Device& device, Staging& staging);

}  // namespace clpool
