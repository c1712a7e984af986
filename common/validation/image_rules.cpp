#include "common/validation/image_rules.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

std::string size_text(const Size3& size) { return fmt::format("{}", fmt::join(size, " x ")); }
std::string type_text(wire::ImageType type) { return to_string(static_cast<ImageType>(type)); }

Size3 largest(wire::ImageType type, const wire::ImageLimits& limits) {
  const auto [width, height, layers] = from_wire(limits.largest_2d());
  switch (type) {
    case wire::IMAGE_1D:
      return {width, 1, 1};
    case wire::IMAGE_1D_BUFFER:
      return {limits.largest_on_buffer(), 1, 1};
    case wire::IMAGE_1D_ARRAY:
      return {width, layers, 1};
    case wire::IMAGE_2D:
      return {width, height, 1};
    case wire::IMAGE_2D_ARRAY:
      return {width, height, layers};
    case wire::IMAGE_3D:
      return from_wire(limits.largest_3d());
    default:
      fail(ErrorKind::bad_argument, "image type {} is unknown", static_cast<int>(type));
  }
}

bool supports(const wire::Device& device, const ImageSpec& image, bool writing) {
  return std::ranges::any_of(device.images().formats(), [&](const wire::ImageLimits::Support& support) {
    return from_wire(support.format()) == image.format &&
           ((writing ? support.writable() : support.readable()) >> image.type & 1U) != 0;
  });
}

void require_known(ImageFormat format, std::string_view name) {
  if (element_size(format) == 0)
    fail(ErrorKind::bad_argument, "\"{}\" has the format {}, which OpenCL 1.2 lacks", name, to_string(format));
}

}  // namespace

std::string to_string(ImageType type) {
  constexpr std::array names{"image2d_t", "image3d_t",       "image2d_array_t",
                             "image1d_t", "image1d_array_t", "image1d_buffer_t"};
  const auto index = static_cast<std::size_t>(type) - 1;
  return index < names.size() ? names[index] : "an unknown kind of image";
}

std::string to_string(ImageFormat format) {
  constexpr std::array orders{"r",    "a",         "rg",        "ra", "rgb", "rgba", "bgra",
                              "argb", "intensity", "luminance", "rx", "rgx", "rgbx"};
  constexpr std::array types{"snorm8", "snorm16", "unorm8", "unorm16", "unorm565", "unorm555", "unorm101010", "i8",
                             "i16",    "i32",     "u8",     "u16",     "u32",      "f16",      "f32"};
  const auto name = [](const auto& names, auto value, auto first) {
    const std::uint32_t index = std::to_underlying(value) - std::to_underlying(first);
    return index < names.size() ? names[index] : fmt::format("{:#x}", std::to_underlying(value));
  };
  return name(orders, format.order, ChannelOrder::r) + " " + name(types, format.type, ChannelType::snorm8);
}

std::uint64_t require_valid_image(const ImageSpec& image, const wire::Device& device, std::string_view name) {
  if (!device.has_images()) fail(ErrorKind::unsupported, "\"{}\" is an image, and {} has none", name, device.name());
  const Size3 limit = largest(image.type, device.images());
  require_known(image.format, name);
  if (!supports(device, image, false) && !supports(device, image, true)) {
    fail(ErrorKind::unsupported, "\"{}\" has the format {}, which {} lacks for an {}; choose another", name,
         to_string(image.format), device.name(), type_text(image.type));
  }
  std::uint64_t bytes = element_size(image.format);
  for (std::size_t d = 0; d < 3; ++d) {
    // Kernels count pixels in ints.
    if (image.size[d] == 0 || image.size[d] > std::min<std::uint64_t>(limit[d], INT32_MAX) ||
        __builtin_mul_overflow(bytes, image.size[d], &bytes)) {
      fail(ErrorKind::bad_range, "\"{}\" has {} pixels, but an {} on {} has from 1 x 1 x 1 to {}", name,
           size_text(image.size), type_text(image.type), device.name(), size_text(limit));
    }
  }
  return bytes;
}

std::uint64_t padded_bytes(const ImageSpec& image) {
  const auto padded = [](std::uint64_t count, std::uint64_t unit) { return (count + unit - 1) / unit * unit; };
  return padded(image.row_bytes(), 64) * (image.size[1] > 1 ? padded(image.size[1], 8) : 1) * image.size[2];
}

void require_within(const PixelBox& box, const ImageSpec& image, std::string_view name) {
  if (!image) fail(ErrorKind::bad_handle, "\"{}\" is a buffer, and not an image", name);
  if (box.element_size != element_size(image.format)) {
    fail(ErrorKind::bad_range, "a pixel of \"{}\" has {} bytes, not {}", name, element_size(image.format),
         box.element_size);
  }
  for (std::size_t d = 0; d < 3; ++d) {
    if (box.region[d] > 0 && box.region[d] <= image.size[d] && box.origin[d] <= image.size[d] - box.region[d]) continue;
    fail(ErrorKind::bad_range, "a region of {} pixels at {} is empty, or lies outside the {} of \"{}\"",
         size_text(box.region), fmt::join(box.origin, ","), size_text(image.size), name);
  }
}

void require_whole_pixels(const Block& block, const ImageSpec& image, std::string_view name) {
  const std::uint32_t element = element_size(image.format);
  if (block.contiguous() && block.offset % element == 0 && block.bytes() % element == 0) return;
  fail(ErrorKind::bad_range,
       "{} of the image \"{}\" are not one run of its {}-byte pixels; name an origin and a region", to_string(block),
       name, element);
}

void require_image_fits(const wire::Argument& argument, const wire::Parameter& parameter, const ImageSpec& image,
                        const wire::Device& device, std::string_view name) {
  const bool on_buffer = parameter.image() == wire::IMAGE_1D_BUFFER;
  if (image.type != (on_buffer ? wire::NOT_IMAGE : parameter.image())) {
    const auto text = [](wire::ImageType type) {
      return type == wire::NOT_IMAGE ? "a buffer" : "an " + type_text(type);
    };
    fail(ErrorKind::bad_argument, "it takes {}, but \"{}\" is {}", text(parameter.image()), name, text(image.type));
  }
  if (parameter.image() == wire::NOT_IMAGE) return;
  if (on_buffer) {
    if (!argument.has_format())
      fail(ErrorKind::bad_argument, "it takes an image1d_buffer_t, but \"{}\" was given no format", name);
    require_known(from_wire(argument.format()), name);
    const std::uint64_t alignment = std::max<std::uint64_t>(device.images().buffer_alignment(), 1);
    if (argument.offset() % alignment != 0) {
      fail(ErrorKind::bad_range, "an image in \"{}\" must start at a multiple of {} bytes, not at {}", name, alignment,
           argument.offset());
    }
  }
  const ImageSpec bound = on_buffer ? image_on_buffer(argument) : image;
  const std::uint64_t bytes =
      on_buffer ? require_valid_image(bound, device, name) : image.row_bytes() * image.size[1] * image.size[2];
  if (argument.length() != bytes)
    fail(ErrorKind::bad_range, "it takes all of the pixels of \"{}\", and not {} bytes", name, argument.length());
  if (!supports(device, bound, parameter.may_write())) {
    fail(ErrorKind::unsupported, "kernels on {} cannot {} the format of \"{}\", {}", device.name(),
         parameter.may_write() ? "write" : "read", name, to_string(bound.format));
  }
}

Block block_in(const ImageSpec& image, const PixelBox& box) {
  const std::uint64_t row = image.row_bytes();
  const std::uint64_t slice = row * image.size[1];
  const auto [x, y, z] = box.origin;
  return {x * box.element_size + y * row + z * slice,
          box.region[0] * box.element_size,
          box.region[1],
          box.region[2],
          row,
          slice};
}

ImageSpec image_on_buffer(const wire::Argument& argument) {
  const ImageFormat format = from_wire(argument.format());
  return {wire::IMAGE_1D_BUFFER, format, {argument.length() / element_size(format), 1, 1}};
}

}  // namespace clpool
