#pragma once

#include <string_view>
#include <vector>

#include "proto/kernel.pb.h"

namespace clpool {

/// The files of kernels/, which are compiled into the daemon. Each has one kernel, named as the file is.
std::vector<wire::Source> shipped_sources();
bool is_shipped_kernel(std::string_view name);

}  // namespace clpool
