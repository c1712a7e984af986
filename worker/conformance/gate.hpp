#pragma once

#include <filesystem>
#include <vector>

#include "proto/device.pb.h"

namespace clpool {

/// Runs suite.cl on each device that has not yet passed it with this driver. One that fails gets a `problem`, and is
/// sent no jobs. One that fails in strict floats alone loses only that mode. Passes are remembered in `cache`.
std::vector<wire::Device> pass_gate(std::vector<wire::Device> devices, const std::filesystem::path& cache);

/// Throws the problem of a device that takes no jobs.
void require_admitted(const wire::Device& device);

}  // namespace clpool
