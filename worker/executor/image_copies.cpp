// The copies that have an image on either side.

#include "worker/executor/buffers.hpp"

namespace clpool {

// Between a buffer and an array of 1D images, NVIDIA's driver refuses to copy, and rusticl can crash.
void Buffers::copy_through_host(const DeviceBuffer& source, const Block& from, std::uint64_t from_first,
                                const DeviceBuffer& target, const Block& to, std::uint64_t to_first,
                                std::uint64_t length) {
  std::vector<std::byte> bytes(std::min<std::uint64_t>(length, max_chunk));
  // The device may still use them when a later call fails.
  const std::unique_ptr<Timeline, decltype([](Timeline* timeline) { timeline->drain(); })> draining(&timeline_);
  for (std::uint64_t done = 0; done < length; done += bytes.size()) {
    const auto part = std::span(bytes).first(std::min<std::uint64_t>(bytes.size(), length - done));
    read(source, from, from_first + done, part);
    timeline_.drain();
    write(target, to, to_first + done, part);
  }
}

void Buffers::image_to_buffer(const DeviceBuffer& image, const Block& block, std::uint64_t first, std::uint64_t length,
                              const DeviceBuffer& buffer, std::uint64_t offset) {
  if (image.image.type == wire::IMAGE_1D_ARRAY)
    return copy_through_host(image, block, first, buffer, Block{offset, length}, 0, length);
  for_each_box(image.image, block, first, length, [&](auto& origin, auto& region, std::uint64_t at) {
    timeline_.issue("copying from an image", [&](cl_command_queue queue, cl_event* event) {
      return clEnqueueCopyImageToBuffer(queue, image.memory(), buffer.memory(), origin.data(), region.data(),
                                        offset + at, 0, nullptr, event);
    });
  });
}

void Buffers::buffer_to_image(const DeviceBuffer& image, const Block& block, std::uint64_t first, std::uint64_t length,
                              const DeviceBuffer& buffer, std::uint64_t offset) {
  if (image.image.type == wire::IMAGE_1D_ARRAY)
    return copy_through_host(buffer, Block{offset, length}, 0, image, block, first, length);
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
