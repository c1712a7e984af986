#pragma once

// A loader asks a driver for its platforms once for each registration, and some loaders do not notice repeats.

#include "coordinator/icd/api/opencl.hpp"

namespace clpool::icd {

/// clIcdGetPlatformIDsKHR, called from the code at `caller`. A loader that has clpool's platform already, from any copy
/// of this library, gets none.
cl_int list_platform_once(const void* caller, cl_uint room, cl_platform_id* platforms, cl_uint* count);

}  // namespace clpool::icd
