#pragma once

#include <string>

#include "proto/device.pb.h"

namespace clpool {

/// Whether a word of the config's `devices`, or what follows the colon in `--on NODE:DEVICE`, picks the device: "all",
/// "gpu", "cpu", its place in the list, or part of its name.
bool device_fits(const wire::Device& device, std::size_t place, const std::string& choice);

}  // namespace clpool
