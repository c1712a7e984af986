#pragma once

#include <vector>

#include "proto/device.pb.h"
#include "worker/executor/opencl.hpp"

namespace clpool {

struct FoundDevice {
  cl::Device handle;
  wire::Device description;
};

/// The devices of all platforms, each once, GPUs first.
std::vector<FoundDevice> discover_devices();

}  // namespace clpool
