#pragma once

// How an image stores its pixels, and how a kernel samples them. The numbers are OpenCL's.

#include <array>
#include <cstdint>
#include <string>

namespace clpool {

/// One more than the distance from CL_MEM_OBJECT_IMAGE2D.
enum class ImageType { image2d = 1, image3d, image2d_array, image1d, image1d_array, image1d_buffer };

enum class ChannelOrder : std::uint32_t {
  r = 0x10B0,
  a,
  rg,
  ra,
  rgb,
  rgba,
  bgra,
  argb,
  intensity,
  luminance,
  rx,
  rgx,
  rgbx,
};

enum class ChannelType : std::uint32_t {
  snorm8 = 0x10D0,
  snorm16,
  unorm8,
  unorm16,
  unorm565,
  unorm555,
  unorm101010,
  i8,
  i16,
  i32,
  u8,
  u16,
  u32,
  f16,
  f32,
};

struct ImageFormat {
  ChannelOrder order = ChannelOrder::rgba;
  ChannelType type = ChannelType::f32;

  bool operator==(const ImageFormat&) const = default;
};

/// The bytes of one pixel, or 0 if OpenCL 1.2 has no such format.
constexpr std::uint32_t element_size(ImageFormat format) {
  constexpr std::array<std::uint32_t, 13> channels{1, 1, 2, 2, 0, 4, 4, 4, 1, 1, 0, 0, 0};
  constexpr std::array<std::uint32_t, 15> bytes{1, 2, 1, 2, 2, 2, 4, 1, 2, 4, 1, 2, 4, 2, 4};
  const auto order = static_cast<std::uint32_t>(format.order) - static_cast<std::uint32_t>(ChannelOrder::r);
  const auto type = static_cast<std::uint32_t>(format.type) - static_cast<std::uint32_t>(ChannelType::snorm8);
  if (order >= channels.size() || type >= bytes.size()) return 0;
  if (format.type < ChannelType::unorm565 || format.type > ChannelType::unorm101010)
    return channels[order] * bytes[type];
  return format.order == ChannelOrder::rgb || format.order == ChannelOrder::rgbx ? bytes[type] : 0;
}

/// Such as "image2d_t".
std::string to_string(ImageType type);
/// Such as "rgba unorm8".
std::string to_string(ImageFormat format);

enum class Addressing : std::uint32_t { none = 0, clamp_to_edge = 2, clamp = 4, repeat = 6, mirrored_repeat = 8 };
enum class Filter : std::uint32_t { nearest = 0x10, linear = 0x20 };

struct Sampler {
  bool normalized = false;
  Addressing addressing = Addressing::clamp_to_edge;
  Filter filter = Filter::nearest;

  /// As OpenCL C's CLK_ constants combine.
  constexpr std::uint32_t flags() const {
    return (normalized ? 1U : 0U) | static_cast<std::uint32_t>(addressing) | static_cast<std::uint32_t>(filter);
  }
  /// Any bits give some sampler. Only if they are valid does that give the same bits again.
  static constexpr Sampler from_flags(std::uint32_t flags) {
    return {(flags & 1U) != 0, (flags & 14U) > 8 ? Addressing::none : static_cast<Addressing>(flags & 14U),
            (flags & 0x30U) == 0x20 ? Filter::linear : Filter::nearest};
  }
};

}  // namespace clpool
