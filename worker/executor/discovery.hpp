#pragma once

#include <vector>

#include "proto/device.pb.h"
#include "worker/executor/opencl.hpp"

namespace clpool {
namespace wire {
class Examination;
}

struct FoundDevice {
  cl::Device handle;
  wire::Device description;
};

/// The devices of all platforms, GPUs first. Hardware that several drivers offer comes once, from its vendor's.
std::vector<FoundDevice> discover_devices();

/// What `clpool doctor` needs to know of drivers that offer no device.
wire::Examination examine_platforms();

}  // namespace clpool
