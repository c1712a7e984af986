#include <algorithm>
#include <bit>
#include <clpool/image.hpp>
#include <cmath>

#include "common/base/fail.hpp"
#include "common/base/half.hpp"

namespace clpool {
namespace {

/// Which of red, green, blue and alpha are stored, in order.
std::vector<std::size_t> channels_of(ChannelOrder order) {
  switch (order) {
    case ChannelOrder::a:
      return {3};
    case ChannelOrder::rg:
      return {0, 1};
    case ChannelOrder::ra:
      return {0, 3};
    case ChannelOrder::rgba:
      return {0, 1, 2, 3};
    case ChannelOrder::bgra:
      return {2, 1, 0, 3};
    case ChannelOrder::argb:
      return {3, 0, 1, 2};
    default:
      return {0};
  }
}

template <class T>
const std::array<T, 4>& components(const Color& color, ImageFormat format, std::string_view wanted) {
  const auto* held = std::get_if<std::array<T, 4>>(&color);
  if (held == nullptr) fail(ErrorKind::bad_argument, "a color for {} is four {}", to_string(format), wanted);
  return *held;
}

std::int64_t normalized(float value, unsigned bits, bool is_signed) {
  const auto most = static_cast<float>((1U << (bits - (is_signed ? 1 : 0))) - 1);
  return std::isnan(value) ? 0 : std::llrint(std::clamp(value * most, is_signed ? -most - 1 : 0.0F, most));
}

std::int64_t channel_bits(ImageFormat format, const Color& color, std::size_t channel, unsigned bits) {
  const std::int64_t half_range = std::int64_t{1} << (bits - 1);
  if (format.type >= ChannelType::i8 && format.type <= ChannelType::i32) {
    const std::int64_t value = components<std::int32_t>(color, format, "ints")[channel];
    return std::clamp(value, -half_range, half_range - 1);
  }
  if (format.type >= ChannelType::u8 && format.type <= ChannelType::u32)
    return std::min<std::int64_t>(components<std::uint32_t>(color, format, "uints")[channel], 2 * half_range - 1);
  const float value = components<float>(color, format, "floats")[channel];
  if (format.type == ChannelType::f32) return std::bit_cast<std::uint32_t>(value);
  if (format.type == ChannelType::f16) return to_half(value);
  return normalized(value, bits, format.type <= ChannelType::snorm16);
}

std::string low_bytes(std::int64_t bits, std::size_t count) { return {reinterpret_cast<const char*>(&bits), count}; }

}  // namespace

std::string pack_pixel(ImageFormat format, const Color& color) {
  const std::uint32_t size = element_size(format);
  if (size == 0) fail(ErrorKind::bad_argument, "OpenCL 1.2 lacks the format {}", to_string(format));
  if (format.order == ChannelOrder::rgb || format.order == ChannelOrder::rgbx) {
    const unsigned outer = format.type == ChannelType::unorm101010 ? 10 : 5;
    const unsigned green = format.type == ChannelType::unorm565 ? 6 : outer;
    return low_bytes(channel_bits(format, color, 0, outer) << (green + outer) |
                         channel_bits(format, color, 1, green) << outer | channel_bits(format, color, 2, outer),
                     size);
  }
  const auto channels = channels_of(format.order);
  const auto bytes = static_cast<unsigned>(size / channels.size());
  std::string pixel;
  for (const std::size_t channel : channels) pixel += low_bytes(channel_bits(format, color, channel, 8 * bytes), bytes);
  return pixel;
}

std::string to_string(const ImageShape& shape) {
  return fmt::format("{} of {}{}{} {}", to_string(shape.type), shape.width,
                     shape.height > 1 || shape.depth > 1 ? fmt::format(" x {}", shape.height) : "",
                     shape.depth > 1 ? fmt::format(" x {}", shape.depth) : "", to_string(shape.format));
}

}  // namespace clpool
