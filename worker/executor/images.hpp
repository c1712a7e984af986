#pragma once

#include <functional>
#include <map>

#include "common/validation/image_rules.hpp"
#include "worker/executor/opencl.hpp"

namespace clpool {

/// The device's limits and formats, unless it has no images. This makes a context, which is slow on a GPU.
void describe_images(const cl::Device& device, wire::Device& out);

/// It holds old bytes. `buffer` is only for an `IMAGE_1D_BUFFER`.
cl::Memory make_image(const cl::Context& context, const ImageSpec& image, cl_mem buffer = nullptr);

using DriverPixels = std::array<std::size_t, 3>;
using BoxUse = std::function<void(const DriverPixels& origin, const DriverPixels& region, std::uint64_t offset)>;

/// Drivers move boxes. This cuts `length` bytes of a block's packed form, from `first` on, into at most five, and gives
/// each with its offset from `first`. The block is a run of pixels or a box.
void for_each_box(const ImageSpec& image, const Block& block, std::uint64_t first, std::uint64_t length,
                  const BoxUse& use);

/// The driver's samplers, each made when first needed.
class Samplers {
 public:
  explicit Samplers(cl::Context context) : context_(std::move(context)) {}
  cl_sampler get(Sampler wanted);

 private:
  cl::Context context_;
  std::map<std::uint32_t, cl::Sampler> made_;
};

}  // namespace clpool
