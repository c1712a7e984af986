#pragma once

#include <clpool/pixel_format.hpp>
#include <string_view>

#include "common/kernel/grid.hpp"
#include "common/validation/block.hpp"
#include "proto/commands.pb.h"
#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clpool {

/// What makes a buffer an image.
struct ImageSpec {
  wire::ImageType type = wire::NOT_IMAGE;
  ImageFormat format;
  Size3 size{};

  explicit operator bool() const { return type != wire::NOT_IMAGE; }
  bool operator==(const ImageSpec&) const = default;
  std::uint64_t row_bytes() const { return size[0] * element_size(format); }
};

/// The pixels that a command names.
struct PixelBox {
  Size3 origin{};
  Size3 region{};
  std::uint32_t element_size = 0;
};

inline Size3 from_wire(const wire::Pixels& pixels) { return {pixels.x(), pixels.y(), pixels.z()}; }
inline ImageFormat from_wire(const wire::ImageFormat& format) {
  return {static_cast<ChannelOrder>(format.order()), static_cast<ChannelType>(format.type())};
}
inline ImageSpec from_wire(const wire::ImageShape& shape) {
  return {shape.type(), from_wire(shape.format()), from_wire(shape.size())};
}

// Each `require_` function throws an Error. `name` is the image's.

/// Returns the bytes of its packed pixels.
std::uint64_t require_valid_image(const ImageSpec& image, const wire::Device& device, std::string_view name);
/// What a valid image counts against a member's share. Devices pad its rows, and the rows of a slice.
std::uint64_t padded_bytes(const ImageSpec& image);
void require_within(const PixelBox& box, const ImageSpec& image, std::string_view name);
/// For a range of an image's bytes.
void require_whole_pixels(const Block& block, const ImageSpec& image, std::string_view name);
/// For the range that an argument binds. `image` is that of its buffer, and may be none.
void require_image_fits(const wire::Argument& argument, const wire::Parameter& parameter, const ImageSpec& image,
                        const wire::Device& device, std::string_view name);

/// Where a box that is within the image lies among its packed pixels.
Block block_in(const ImageSpec& image, const PixelBox& box);
/// The image that an argument makes of a range for an `image1d_buffer_t`. Its format must be valid.
ImageSpec image_on_buffer(const wire::Argument& argument);

}  // namespace clpool
