#pragma once

#include <clpool/error.hpp>
#include <clpool/kernel.hpp>
#include <optional>

namespace clpool {

/// Why its session's device cannot run the kernel at all. Every dispatch of it would throw this.
std::optional<Error> obstacle_to(const Kernel& kernel);

}  // namespace clpool
