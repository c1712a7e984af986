#pragma once

#include <clpool/error.hpp>
#include <optional>

namespace clpool {
namespace wire {
class Device;
class Kernel;
}  // namespace wire

/// Why the device cannot run the kernel at all: it lacks a float type, or the compiler has found no safe, right form.
std::optional<Error> obstacle_to(const wire::Kernel& kernel, const wire::Device& device);

/// Whether a parameter is an image or a sampler.
bool uses_images(const wire::Kernel& kernel);

}  // namespace clpool
