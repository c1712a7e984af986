#pragma once

#include <clpool/error.hpp>
#include <optional>

namespace clpool {
namespace wire {
class Device;
class Kernel;
}  // namespace wire

/// Why the device cannot run the kernel at all: it lacks a feature, or the compiler has found no safe, right form.
std::optional<Error> obstacle_to(const wire::Kernel& kernel, const wire::Device& device);

/// If the kernel computes with doubles and the device has none. The compiler makes this the kernel's obstacle, unless
/// its only doubles are constants. Those are then floats, so it runs, but not with the bits that other devices give.
std::optional<Error> lack_of_doubles(const wire::Kernel& kernel, const wire::Device& device);

/// Whether a parameter is an image or a sampler.
bool uses_images(const wire::Kernel& kernel);

}  // namespace clpool
