#pragma once

#include <clpool/device.hpp>
#include <clpool/types.hpp>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clpool {

// A worker wrote these messages, so their text comes out printable, and a layout that does not add up is refused.
Device from_wire(const wire::Device& device, const std::string& node);
Signature from_wire(const wire::Kernel& kernel, const std::string& digest);

}  // namespace clpool
