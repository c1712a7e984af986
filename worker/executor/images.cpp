#include "worker/executor/images.hpp"

#include <algorithm>

#include "worker/launch_abi.hpp"

namespace clpool {
namespace {

cl_mem_object_type object_type(int type) { return CL_MEM_OBJECT_IMAGE2D + (type - wire::IMAGE_2D); }

void describe_formats(const cl::Context& context, wire::ImageLimits& limits) {
  std::map<std::pair<cl_uint, cl_uint>, wire::ImageLimits::Support> found;
  for (int type = wire::IMAGE_2D; type <= wire::ImageType_MAX; ++type) {
    for (const cl_mem_flags access : {CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY}) {
      std::vector<cl::ImageFormat> formats;
      context.getSupportedImageFormats(access, object_type(type), &formats);
      for (const cl::ImageFormat& format : formats) {
        auto& support = found[{format.image_channel_order, format.image_channel_data_type}];
        support.mutable_format()->set_order(format.image_channel_order);
        support.mutable_format()->set_type(format.image_channel_data_type);
        if (access == CL_MEM_READ_ONLY) support.set_readable(support.readable() | 1U << type);
        if (access == CL_MEM_WRITE_ONLY) support.set_writable(support.writable() | 1U << type);
      }
    }
  }
  for (const auto& [key, support] : found)
    if (element_size(from_wire(support.format())) != 0) *limits.add_formats() = support;
}

}  // namespace

void describe_images(const cl::Device& device, wire::Device& out) {
  if (device.getInfo<CL_DEVICE_IMAGE_SUPPORT>() == CL_FALSE) return;
  cl_int status = CL_SUCCESS;
  const cl::Context context(device, nullptr, nullptr, nullptr, &status);
  if (status != CL_SUCCESS) return;
  wire::ImageLimits& limits = *out.mutable_images();
  const auto limit = [&](cl_device_info query) {
    std::size_t value = 0;
    device.getInfo(query, &value);
    return value;
  };
  limits.mutable_largest_2d()->set_x(limit(CL_DEVICE_IMAGE2D_MAX_WIDTH));
  limits.mutable_largest_2d()->set_y(limit(CL_DEVICE_IMAGE2D_MAX_HEIGHT));
  limits.mutable_largest_2d()->set_z(limit(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE));
  limits.mutable_largest_3d()->set_x(limit(CL_DEVICE_IMAGE3D_MAX_WIDTH));
  limits.mutable_largest_3d()->set_y(limit(CL_DEVICE_IMAGE3D_MAX_HEIGHT));
  limits.mutable_largest_3d()->set_z(limit(CL_DEVICE_IMAGE3D_MAX_DEPTH));
  limits.set_largest_on_buffer(limit(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE));
  limits.set_buffer_alignment(device.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8);
  describe_formats(context, limits);
}

cl::Memory make_image(const cl::Context& context, const ImageSpec& image, cl_mem buffer) {
  const cl_image_format format{std::to_underlying(image.format.order), std::to_underlying(image.format.type)};
  const auto [width, height, depth] = image.size;
  cl_image_desc description{.image_type = object_type(image.type), .image_width = width};
  description.buffer = buffer;
  if (image.type <= wire::IMAGE_2D_ARRAY) description.image_height = height;
  if (image.type == wire::IMAGE_3D) description.image_depth = depth;
  if (image.type == wire::IMAGE_2D_ARRAY) description.image_array_size = depth;
  if (image.type == wire::IMAGE_1D_ARRAY) description.image_array_size = height;
  cl_int status = CL_SUCCESS;
  // A device may have a format only for reading, or only for writing. The validator keeps kernels to that.
  for (const cl_mem_flags access : {CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY}) {
    cl_mem made = clCreateImage(context(), access, &format, &description, nullptr, &status);
    if (status == CL_SUCCESS) return cl::Memory(made, false);
    if (status != CL_IMAGE_FORMAT_NOT_SUPPORTED) break;
  }
  fail_opencl(status, "making an image");
}

void for_each_box(const ImageSpec& image, const Block& block, std::uint64_t first, std::uint64_t length,
                  const BoxUse& use) {
  const std::uint64_t element = element_size(image.format);
  const auto place = [](std::uint64_t pixel, const Size3& size) {
    return Size3{pixel % size[0], pixel / size[0] % size[1], pixel / size[0] / size[1]};
  };
  const bool is_run = block.contiguous();
  const Size3 origin = is_run ? Size3{} : place(block.offset / element, image.size);
  const Size3 size = is_run ? image.size : Size3{block.row_bytes / element, block.rows, block.slices};
  const std::uint64_t begin = (first + (is_run ? block.offset : 0)) / element;
  for (std::uint64_t done = 0, left = length / element; left > 0;) {
    const auto [x, y, z] = place(begin + done, size);
    DriverPixels region{size[0], size[1], left / size[0] / size[1]};
    if (x != 0 || left < size[0]) {
      region = {std::min(left, size[0] - x), 1, 1};
    } else if (y != 0 || region[2] == 0) {
      region = {size[0], std::min(left / size[0], size[1] - y), 1};
    }
    use({origin[0] + x, origin[1] + y, origin[2] + z}, region, done * element);
    const std::uint64_t pixels = region[0] * region[1] * region[2];
    done += pixels;
    left -= pixels;
  }
}

cl_sampler Samplers::get(Sampler wanted) {
  const Sampler given = sampler_for_driver(wanted);
  cl::Sampler& sampler = made_[given.flags()];
  if (sampler() != nullptr) return sampler();
  cl_int status = CL_SUCCESS;
  sampler = cl::Sampler(context_, given.normalized ? CL_TRUE : CL_FALSE,
                        CL_ADDRESS_NONE + std::to_underlying(given.addressing) / 2,
                        given.filter == Filter::linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &status);
  check(status, "making a sampler");
  return sampler();
}

}  // namespace clpool
