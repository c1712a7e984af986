#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/device.pb.h"

namespace clpool {
namespace wire {
class Examination;
}

/// The machine's OpenCL devices, each once and GPUs first, as a short-lived executor finds them.
std::vector<wire::Device> find_devices();
/// What such an executor sees of drivers that offer no device.
wire::Examination examine_drivers();

/// The devices that the config's `devices` picks, numbered from 0. A choice is "all", "gpu", "cpu", a device's place
/// in `found`, or part of its name. One that fits nothing is an error.
std::vector<wire::Device> choose_devices(std::vector<wire::Device> found, std::span<const std::string> choices);

}  // namespace clpool
