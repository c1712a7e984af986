#include "coordinator/cli/arrays/png.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool::cli {
namespace {

constexpr std::uint64_t max_image_side = 1'000'000;
constexpr std::uint64_t max_image_bytes = std::uint64_t{4} << 30U;

/// Owns libpng's state, and turns the jumps by which it fails into exceptions.
class Libpng {
 public:
  explicit Libpng(bool writing) : writing_(writing) {
    const auto create = writing ? png_create_write_struct : png_create_read_struct;
    png = create(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
    info = png_create_info_struct(png);
    if (info == nullptr) throw std::bad_alloc();
  }
  Libpng(const Libpng&) = delete;
  Libpng& operator=(const Libpng&) = delete;
  ~Libpng() { writing_ ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr); }

  /// A jump skips destructors, so `calls` must have no local that needs one.
  template <class Calls>
  void guarded(Calls calls) {
    if (setjmp(png_jmpbuf(png)) != 0) {
      fail(ErrorKind::bad_input, "cannot {} it as a PNG: {}", writing_ ? "write" : "read", printable(error_));
    }
    calls();
  }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  static void on_error(png_structp png, png_const_charp message) {
    static_cast<Libpng*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  bool writing_;
  std::string error_;
};

void read_png_bytes(png_structp png, png_bytep to, std::size_t size) {
  auto& rest = *static_cast<std::span<const std::byte>*>(png_get_io_ptr(png));
  if (size > rest.size()) png_error(png, "the file is truncated");
  std::memcpy(to, rest.data(), size);
  rest = rest.subspan(size);
}

void append_png_bytes(png_structp png, png_bytep from, std::size_t size) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(from), size);
}

bool has_grey_palette(const Libpng& state) {
  png_colorp colors = nullptr;
  int count = 0;
  return png_get_color_type(state.png, state.info) == PNG_COLOR_TYPE_PALETTE &&
         png_get_PLTE(state.png, state.info, &colors, &count) != 0 &&
         std::all_of(colors, colors + count, [](png_color c) { return c.red == c.green && c.red == c.blue; });
}

/// Cuts each pixel down to its first `kept` bytes, in place.
std::span<std::byte> shorten_pixels(std::span<std::byte> samples, std::size_t pixel, std::size_t kept) {
  const auto count = samples.size() / pixel;
  for (std::size_t i = 0; i < count; ++i) std::memmove(&samples[i * kept], &samples[i * pixel], kept);
  return samples.first(count * kept);
}

void require_opaque(std::span<const std::byte> samples, std::size_t sample_size) {
  for (std::size_t i = 0; i < samples.size(); i += 4 * sample_size) {
    if (samples[i + 3 * sample_size] != std::byte{0xff} || samples[i + 4 * sample_size - 1] != std::byte{0xff}) {
      fail(ErrorKind::bad_argument, "it has transparent pixels, and three lanes have no alpha; --cast drops it");
    }
  }
}

}  // namespace

Picture decode_png(std::span<const std::byte> file, const Type* element, bool cast, ScratchBytes& memory) {
  const std::uint32_t channels = element != nullptr ? element->lanes : 0;
  const bool to_8_bits = cast && element != nullptr && element->scalar && size_of(*element->scalar) == 1;
  Libpng state(false);
  int passes = 0;
  bool grey_palette = false;
  state.guarded([&] {
    png_set_read_fn(state.png, &file, read_png_bytes);
    png_read_info(state.png, state.info);
    grey_palette = has_grey_palette(state);
    png_set_expand(state.png);
    if (to_8_bits) png_set_scale_16(state.png);
    png_set_swap(state.png);
    if (channels == 3 || channels == 4) png_set_gray_to_rgb(state.png);
    if (channels == 2 || channels == 4) png_set_add_alpha(state.png, 0xffff, PNG_FILLER_AFTER);
    passes = png_set_interlace_handling(state.png);
    png_read_update_info(state.png, state.info);
  });
  const auto type = number_type(png_get_bit_depth(state.png, state.info) == 16 ? Scalar::u16 : Scalar::u8);
  Shape shape{png_get_image_height(state.png, state.info), png_get_image_width(state.png, state.info),
              png_get_channels(state.png, state.info)};
  require_image_shape(shape);

  auto samples = memory.take(product(shape, type.size));
  const auto row_size = samples.size() / shape[0];
  state.guarded([&] {
    for (std::uint64_t row = 0; row < passes * shape[0]; ++row) {
      png_read_row(state.png, reinterpret_cast<png_bytep>(&samples[row % shape[0] * row_size]), nullptr);
    }
    png_read_end(state.png, nullptr);
  });

  const bool drop_alpha = channels == 3 && shape[2] == 4;
  if (drop_alpha && !cast) require_opaque(samples, type.size);
  if (drop_alpha || (channels <= 1 && grey_palette && shape[2] == 3)) {
    const std::uint64_t kept = drop_alpha ? 3 : 1;
    samples = shorten_pixels(samples, shape[2] * type.size, kept * type.size);
    shape[2] = kept;
  }
  if (shape[2] == 1) shape.pop_back();
  return {{type, shape}, samples};
}

bool is_16_bit_png(std::span<const std::byte> file) {
  // The header is always the first chunk.
  constexpr std::size_t bit_depth_at = 24;
  return file.size() > bit_depth_at && file[bit_depth_at] == std::byte{16};
}

Picture narrow_if_exact(ArrayForm form, std::span<std::byte> samples) {
  for (std::size_t high = 1; high < samples.size(); high += 2) {
    if (samples[high] != std::byte{0}) return {std::move(form), samples};
  }
  return {{number_type(Scalar::u8), std::move(form.shape)}, shorten_pixels(samples, 2, 1)};
}

void require_image_shape(const Shape& shape) {
  if ((shape.size() != 2 && (shape.size() != 3 || shape[2] > 4)) || product(shape) == 0) {
    fail(ErrorKind::bad_argument,
         "a PNG needs the shape (height, width) or (height, width, 1 to 4 channels), and this buffer has {}",
         shape_text(shape));
  }
  if (std::max(shape[0], shape[1]) > max_image_side || product(shape) > max_image_bytes) {
    fail(ErrorKind::limit, "an image of shape {} is past the limits of a million pixels a side and 2^32 samples",
         shape_text(shape));
  }
}

std::string encode_png(const Picture& image) {
  constexpr std::array color_types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                   PNG_COLOR_TYPE_RGBA};
  const auto& shape = image.form.shape;
  const auto row_size = image.samples.size() / shape[0];
  std::string file;
  Libpng state(true);
  state.guarded([&] {
    png_set_write_fn(state.png, &file, append_png_bytes, [](png_structp) {});
    png_set_IHDR(state.png, state.info, shape[1], shape[0], static_cast<int>(image.form.type.size * 8),
                 color_types.at(shape.size() == 2 ? 0 : shape[2] - 1), PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    // At the default level, compressing would take longer than most jobs.
    png_set_compression_level(state.png, 2);
    png_write_info(state.png, state.info);
    png_set_swap(state.png);
    for (std::uint64_t row = 0; row < shape[0]; ++row) {
      png_write_row(state.png, reinterpret_cast<png_const_bytep>(&image.samples[row * row_size]));
    }
    png_write_end(state.png, nullptr);
  });
  return file;
}

}  // namespace clpool::cli
