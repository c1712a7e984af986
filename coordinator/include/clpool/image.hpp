#pragma once

#include <array>
#include <clpool/buffer.hpp>
#include <clpool/pixel_format.hpp>
#include <cstdint>
#include <string>
#include <variant>

namespace clpool {

/// An array's layers are the dimension after its last. Any further one has a size of 1.
struct ImageShape {
  ImageType type = ImageType::image2d;
  ImageFormat format;
  std::uint64_t width = 1;
  std::uint64_t height = 1;
  std::uint64_t depth = 1;

  /// Of the packed pixels.
  std::uint64_t size_bytes() const { return element_size(format) * width * height * depth; }
  bool operator==(const ImageShape&) const = default;
};

/// A place or a size, in pixels.
using Pixels = std::array<std::uint64_t, 3>;

/// Some pixels of an image.
struct ImageRegion {
  Pixels origin{0, 0, 0};
  Pixels size{1, 1, 1};
};

/// Pixels on a worker, which kernels reach through the device's image hardware. Its bytes are its packed pixels, so
/// `List::write`, `read`, `copy` and tickets take it as they take a buffer.
class Image : public RawBuffer {
 public:
  Image() = default;
  /// An `image1d_buffer_t` that shares the bytes of `range`.
  static Image on_buffer(const RawBuffer& range, ImageFormat format);

  const ImageShape& shape() const { return shape_; }
  ImageRegion whole() const { return {{}, {shape_.width, shape_.height, shape_.depth}}; }

 private:
  friend class Session;
  Image(const RawBuffer& bytes, const ImageShape& shape) : RawBuffer(bytes), shape_(shape) {}
  ImageShape shape_;
};

/// Red, green, blue and alpha: integers for a format of plain integers, and floats for any other.
using Color = std::variant<std::array<float, 4>, std::array<std::int32_t, 4>, std::array<std::uint32_t, 4>>;

/// The bytes that a kernel's write of `color` would store. Throws `bad_argument` for the wrong kind of color.
std::string pack_pixel(ImageFormat format, const Color& color);

/// Such as "image2d_t of 640 x 480 rgba unorm8".
std::string to_string(const ImageShape& shape);

}  // namespace clpool
