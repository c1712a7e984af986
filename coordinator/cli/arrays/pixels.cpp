#include "coordinator/cli/arrays/pixels.hpp"

#include <bit>

#include "common/base/fail.hpp"
#include "coordinator/model/scalars.hpp"

namespace clpool::cli {
namespace {

/// What the kernel reads or writes. One that does several goes by the image's own channel type.
Scalar color_of(const Parameter& image) { return image.type.scalar.value_or(Scalar::f32); }

ChannelType channel_type(Scalar stored, bool as_floats) {
  switch (stored) {
    case Scalar::i8:
      return as_floats ? ChannelType::snorm8 : ChannelType::i8;
    case Scalar::u8:
      return as_floats ? ChannelType::unorm8 : ChannelType::u8;
    case Scalar::i16:
      return as_floats ? ChannelType::snorm16 : ChannelType::i16;
    case Scalar::u16:
      return as_floats ? ChannelType::unorm16 : ChannelType::u16;
    case Scalar::i32:
      return ChannelType::i32;
    case Scalar::u32:
      return ChannelType::u32;
    case Scalar::f16:
      return ChannelType::f16;
    case Scalar::f32:
      return ChannelType::f32;
    default:
      fail(ErrorKind::bad_argument, "an image cannot hold {}", c_name(stored));
  }
}

}  // namespace

std::size_t axes_of(ImageType type) {
  if (type == ImageType::image1d || type == ImageType::image1d_buffer) return 1;
  return type == ImageType::image2d || type == ImageType::image1d_array ? 2 : 3;
}

Type pixel_type(const Parameter& image, Scalar stored, std::uint64_t channels) {
  const Scalar color = color_of(image);
  const bool small = size_of(stored) <= 2;
  const bool suits = is_real(color) ? small : small && !is_real(stored) && is_signed(stored) == is_signed(color);
  const bool any_suits = !image.type.scalar && size_of(stored) == 4;
  const Scalar scalar = suits || any_suits ? stored : color;
  const std::uint64_t size = size_of(scalar) * std::bit_ceil(channels);
  return {.name = c_name(scalar) + (channels > 1 ? std::to_string(channels) : ""),
          .size = size,
          .alignment = size,
          .scalar = scalar,
          .lanes = static_cast<std::uint32_t>(channels)};
}

std::uint64_t channels_of(const Shape& shape, ImageType type) {
  if (shape.size() <= axes_of(type)) return 1;
  if (shape.size() > axes_of(type) + 1 || shape.back() < 1 || shape.back() > 4) {
    fail(ErrorKind::bad_argument, "an {} needs {} axes, and may have one more for 1 to 4 channels, but the shape is {}",
         to_string(type), axes_of(type), shape_text(shape));
  }
  return shape.back();
}

ImageShape image_shape(const Parameter& image, const BufferForm& form) {
  const Type& pixel = form.element;
  Shape sizes(form.shape.rbegin(), form.shape.rend());
  while (sizes.size() > axes_of(*image.image) && sizes.back() == 1) sizes.pop_back();
  if (!pixel.scalar || pixel.lanes > 4 || sizes.size() > axes_of(*image.image)) {
    fail(ErrorKind::bad_argument, "{} cannot hold {} in the shape {}", to_string(image), pixel.name,
         shape_text(form.shape));
  }
  sizes.resize(3, 1);
  const auto order = pixel.lanes == 1 ? ChannelOrder::r : pixel.lanes == 2 ? ChannelOrder::rg : ChannelOrder::rgba;
  return {*image.image, {order, channel_type(*pixel.scalar, is_real(color_of(image)))}, sizes[0], sizes[1], sizes[2]};
}

}  // namespace clpool::cli
