// The copies that have an image on either side.

#include "worker/executor/buffers.hpp"

namespace clpool {

void Buffers::image_to_buffer(const DeviceBuffer& image, const Block& block, std::uint64_t first, std::uint64_t length,
                              const DeviceBuffer& buffer, std::uint64_t offset) {
  for_each_box(image.image, block, first, length, [&](auto& origin, auto& region, std::uint64_t at) {
    timeline_.issue("copying from an image", [&](cl_command_queue queue, cl_event* event) {
      return clEnqueueCopyImageToBuffer(queue, image.memory(), buffer.memory(), origin.data(), region.data(),
                                        offset + at, 0, nullptr, event);
    });
  });
}

void Buffers::buffer_to_image(const DeviceBuffer& image, const Block& block, std::uint64_t first, std::uint64_t length,
                              const DeviceBuffer& buffer, std::uint64_t offset) {
  for_each_box(image.image, block, first, length, [&](auto& origin, auto& region, std::uint64_t at) {
    timeline_.issue("copying to an image", [&](cl_command_queue queue, cl_event* event) {
      return clEnqueueCopyBufferToImage(queue, buffer.memory(), image.memory(), offset + at, origin.data(),
                                        region.data(), 0, nullptr, event);
    });
  });
}

void Buffers::copy_with_image(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target,
                              const Block& to, std::uint64_t first, std::uint64_t length) {
  const auto holds_pixels_of = [](const DeviceBuffer& buffer, const Block& block, const DeviceBuffer& image) {
    return !buffer.image && block.contiguous() && block.offset % element_size(image.image.format) == 0;
  };
  if (holds_pixels_of(target, to, source))
    return image_to_buffer(source, from, first, length, target, to.offset + first);
  if (holds_pixels_of(source, from, target))
    return buffer_to_image(target, to, first, length, source, from.offset + first);
  DeviceBuffer packed = take(length);
  if (source.image) {
    image_to_buffer(source, from, first, length, packed, 0);
  } else {
    move_rows(source, from, packed, packed_from(from, first), first, first + length);
  }
  if (target.image) {
    buffer_to_image(target, to, first, length, packed, 0);
  } else {
    move_rows(packed, packed_from(to, first), target, to, first, first + length);
  }
  give_back(std::move(packed));
}

void Buffers::copy_pixels(const wire::CopyImage& copy) {
  const Size3 from = from_wire(copy.source_origin());
  const Size3 to = from_wire(copy.target_origin());
  const Size3 region = from_wire(copy.region());
  timeline_.issue("copying an image", [&](cl_command_queue queue, cl_event* event) {
    return clEnqueueCopyImage(queue, at(copy.source_image()).memory(), at(copy.target_image()).memory(), from.data(),
                              to.data(), region.data(), 0, nullptr, event);
  });
}

Buffers::View Buffers::image_over(const DeviceBuffer& buffer, std::uint64_t offset, const ImageSpec& image) const {
  // PoCL makes no image of a sub-buffer, so one serves only where an image from the buffer's start would be too long.
  const std::uint64_t first = offset / element_size(image.format);
  const auto longest = context_.getInfo<CL_CONTEXT_DEVICES>().front().getInfo<CL_DEVICE_IMAGE_MAX_BUFFER_SIZE>();
  if (first + image.size[0] <= std::min<std::uint64_t>(longest, INT32_MAX) &&
      offset % element_size(image.format) == 0) {
    return {make_image(context_, {image.type, image.format, {first + image.size[0], 1, 1}}, buffer.memory()),
            static_cast<std::uint32_t>(first)};
  }
  const cl_buffer_region region{offset, image.row_bytes()};
  cl_int status = CL_SUCCESS;
  const cl::Buffer part = cl::Buffer(buffer.memory).createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
  check(status, "making a part of a buffer");
  return {make_image(context_, image, part())};
}

}  // namespace clpool
