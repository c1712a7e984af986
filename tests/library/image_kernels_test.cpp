// Seeded kernels that read and write images at tame and wild coordinates, against OpenCL's rules worked out here.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <format>
#include <random>

#include "tests/library/fixture.hpp"

namespace clpool::testing {
namespace {

using Coordinates = std::array<double, 4>;
using Texel = std::array<double, 4>;

constexpr std::size_t image_items = 32;
constexpr std::array color_names{"float", "int", "uint"};
constexpr std::array color_suffixes{"f", "i", "ui"};
constexpr std::array stored_types{ChannelType::f32, ChannelType::i32, ChannelType::u32};

/// One kernel: each item makes one access, at coordinates from a buffer.
class ImageCase {
 public:
  enum Sampling { written, unsampled, by_constant, by_argument };

  ImageCase(unsigned seed, bool writes_3d) : name(std::format("k{}", seed)), random_(seed) {
    shape.type = static_cast<ImageType>(1 + seed % 6);
    const bool layered = shape.type == ImageType::image1d_array || shape.type == ImageType::image2d_array;
    const bool flat = shape.type == ImageType::image2d || shape.type == ImageType::image2d_array;
    dimensions_ = shape.type == ImageType::image3d ? 3 : flat ? 2 : 1;
    axes_ = dimensions_ + (layered ? 1 : 0);
    // Powers of two, so that normalized coordinates are exact.
    for (std::size_t d = 0; d < axes_; ++d) size_[d] = 2 << below(3);
    color_ = below(2) == 0 ? 0 : below(3);
    stored_ = below(12) == 0 ? below(3) : color_;
    shape = {shape.type, {ChannelOrder::rgba, stored_types[stored_]}, size(0), size(1), size(2)};
    sampling = static_cast<Sampling>(shape.type == ImageType::image1d_buffer ? below(2) : below(4));
    if (sampling == written && dimensions_ == 3 && !writes_3d) sampling = unsampled;
    floats_ = sampling >= by_constant && below(3) > 0;
    const bool any = below(8) == 0;
    sampler.normalized = (floats_ || any) && below(2) == 0;
    sampler.addressing = static_cast<Addressing>(2 * below(sampler.normalized || any ? 5 : 3));
    if ((any || (floats_ && color_ == 0)) && below(2) == 0) sampler.filter = Filter::linear;
    waits_ = below(3) == 0;
    const bool wild = below(4) > 0;
    for (std::size_t i = 0; i < image_items; ++i) {
      Coordinates& at = places_.emplace_back();
      for (std::size_t d = 0; d < axes_; ++d) at[d] = coordinate(d, wild && below(2 * axes_) == 0);
    }
  }

  std::string text() const {
    const auto image = std::format("{}_only {} image", sampling == written ? "write" : "read", to_string(shape.type));
    const auto at = std::format("{}[i]{}", "at", axes_ == 1 ? ".x" : axes_ == 2 ? ".xy" : "");
    const auto* suffix = color_suffixes[color_];
    const auto access = sampling == written ? std::format("write_image{}(image, {}, colors[i])", suffix, at)
                                            : std::format("colors[i] = read_image{}(image, {}{})", suffix,
                                                          sampling == unsampled ? "" : "sampler, ", at);
    const auto buffers =
        std::format("global {}4* at, global {}4* colors", floats_ ? "float" : "int", color_names[color_]);
    return std::format(R"(
void {0}_access({1}, sampler_t sampler, {2}, size_t i) {{ {3} {4}; }}
kernel void {0}({1}, sampler_t given, {2}) {{
  const sampler_t fixed = {5};
  {0}_access(image, {6}, at, colors, get_global_id(0));
}})",
                       name, image, buffers, waits_ ? "barrier(CLK_GLOBAL_MEM_FENCE);" : "", access, sampler.flags(),
                       sampling == by_constant ? "fixed" : "given");
  }

  /// Four numbers for each pixel, or for each item's color.
  std::vector<Texel> numbered(std::size_t count, double first) const {
    std::vector<Texel> texels(count);
    for (std::size_t i = 0; i < 4 * count; ++i) texels[i / 4][i % 4] = first + static_cast<double>(i * 7 % 101);
    return texels;
  }

  std::vector<std::byte> stored_bytes(const std::vector<Texel>& texels) const { return bytes_of(texels, stored_ == 0); }
  std::vector<std::byte> color_bytes(const std::vector<Texel>& texels) const { return bytes_of(texels, color_ == 0); }
  std::vector<std::byte> coordinate_bytes() const { return bytes_of(places_, floats_); }
  double number_at(std::span<const std::byte> bytes, std::size_t index) const {
    std::int32_t bits = 0;
    std::memcpy(&bits, &bytes[4 * index], 4);
    return (sampling == written ? stored_ : color_) == 0 ? static_cast<double>(std::bit_cast<float>(bits)) : bits;
  }

  bool is_defined(std::size_t item) const {
    const bool sampled = sampling >= by_constant;
    const bool repeats = sampler.addressing >= Addressing::repeat;
    const bool linear = sampler.filter == Filter::linear;
    if (stored_ != color_) return false;
    if (sampled && (floats_ ? (repeats && !sampler.normalized) || (linear && color_ != 0)
                            : repeats || linear || sampler.normalized))
      return false;
    for (std::size_t d = 0; d < axes_; ++d) {
      const double at = in_pixels(item, d);
      const bool addressed = sampled && (d >= dimensions_ || sampler.addressing != Addressing::none);
      if (!std::isfinite(at) || (!addressed && (at < 0 || at >= size_[d]))) return false;
    }
    return true;
  }

  std::size_t pixel_written(std::size_t item) const { return index_of(places_[item]); }

  Texel read(std::size_t item, const std::vector<Texel>& pixels) const {
    const bool linear = sampling >= by_constant && sampler.filter == Filter::linear;
    Texel sum{};
    for (unsigned corner = 0; corner < (linear ? 1U << dimensions_ : 1U); ++corner) {
      Coordinates pixel{};
      double weight = 1;
      for (std::size_t d = 0; d < dimensions_; ++d) {
        const double at = in_pixels(item, d) - (linear ? 0.5 : 0);
        const bool upper = (corner >> d & 1U) != 0;
        if (linear) weight *= upper ? at - std::floor(at) : 1 - (at - std::floor(at));
        pixel[d] = addressed(std::floor(at) + (upper ? 1 : 0), size_[d]);
        if (pixel[d] < 0 || pixel[d] >= size_[d]) weight = 0;
      }
      if (axes_ > dimensions_)
        pixel[dimensions_] = std::clamp<double>(std::rint(places_[item][dimensions_]), 0, size_[dimensions_] - 1);
      for (std::size_t lane = 0; lane < 4 && weight > 0; ++lane) sum[lane] += weight * pixels[index_of(pixel)][lane];
    }
    return sum;
  }

  std::string name;
  ImageShape shape;
  Sampling sampling;
  Sampler sampler;

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  std::uint64_t size(std::size_t d) const { return static_cast<std::uint64_t>(size_[d]); }

  double coordinate(std::size_t d, bool wild) {
    const double span = size_[d];
    double at = static_cast<double>(below(size(d)));
    if (wild) at += span * std::array{-2, -1, -1, 1, 1, 3}[below(6)];
    if (wild && below(4) == 0) {
      const double sign = below(2) == 0 ? 1 : -1;
      if (!floats_) return sign > 0 ? INT32_MAX : INT32_MIN;
      // Whether a driver repeats so far is beyond what OpenCL promises.
      const double far = sampler.addressing >= Addressing::repeat ? INFINITY : 1e30;
      return sign * std::array<double, 3>{far, INFINITY, NAN}[below(3)];
    }
    if (!floats_) return at;
    // PoCL scales a layer too, as if it were normalized. That moves none of these.
    if (sampler.normalized && d == dimensions_) return at > 0 ? at + span : at;
    at += below(2) == 0 ? 0.25 : 0.75;
    return sampler.normalized && d < dimensions_ ? at / span : at;
  }

  double in_pixels(std::size_t item, std::size_t d) const {
    return places_[item][d] * (floats_ && sampler.normalized && d < dimensions_ ? size_[d] : 1);
  }

  double addressed(double at, double size) const {
    const auto wrapped = [&](double period) { return at - period * std::floor(at / period); };
    if (sampling < by_constant || sampler.addressing == Addressing::clamp) return at;
    if (sampler.addressing == Addressing::repeat) return wrapped(size);
    if (sampler.addressing != Addressing::mirrored_repeat) return std::clamp(at, 0.0, size - 1);
    return std::min(wrapped(2 * size), 2 * size - 1 - wrapped(2 * size));
  }

  std::size_t index_of(const Coordinates& at) const {
    return static_cast<std::size_t>((at[2] * size_[1] + at[1]) * size_[0] + at[0]);
  }

  static std::vector<std::byte> bytes_of(const std::vector<Texel>& texels, bool floats) {
    std::vector<std::byte> bytes;
    for (const Texel& texel : texels) {
      for (const double number : texel) {
        const auto bits =
            floats ? std::bit_cast<std::int32_t>(static_cast<float>(number)) : static_cast<std::int32_t>(number);
        bytes.append_range(std::as_bytes(std::span(&bits, 1)));
      }
    }
    return bytes;
  }

  std::mt19937_64 random_;
  std::array<int, 3> size_{1, 1, 1};
  std::size_t dimensions_ = 1;
  std::size_t axes_ = 1;
  std::size_t color_ = 0;
  std::size_t stored_ = 0;
  bool floats_ = false;
  bool waits_ = false;
  std::vector<Coordinates> places_;
};

void check_image_case(const Session& session, const Source& source, const ImageCase& one) {
  CAPTURE(one.text(), to_string(one.shape));
  const auto pixels = one.numbered(one.shape.size_bytes() / 16, 1);
  // Items that write one pixel write the same color.
  const std::vector colors(image_items, Texel{201, 202, 203, 204});
  const Image image = session.image(one.shape);
  const RawBuffer color_buffer = session.raw_upload(one.color_bytes(colors));
  const bool writes = one.sampling == ImageCase::written;
  const auto stored = one.stored_bytes(pixels);
  std::vector<std::byte> got(writes ? image.size_bytes() : color_buffer.size_bytes());
  List list = session.list();
  list.write(image, stored)
      .dispatch(session.kernel(source, one.name), {image_items, 8},
                {image, one.sampler, session.raw_upload(one.coordinate_bytes()), color_buffer},
                {.out_of_bounds = OutOfBounds::zero})
      .read(writes ? image : color_buffer, got);
  const Report report = session.submit(list).get();

  std::vector expected = writes ? pixels : std::vector<Texel>(image_items);
  bool faults = false;
  for (std::size_t item = 0; item < image_items; ++item) {
    if (!one.is_defined(item)) {
      faults = true;
    } else if (writes) {
      expected[one.pixel_written(item)] = colors[item];
    } else {
      expected[item] = one.read(item, pixels);
    }
  }
  CHECK(report.warnings.size() == (faults ? 1 : 0));
  std::string wrong;
  for (std::size_t i = 0; i < 4 * expected.size(); ++i) {
    // A GPU filters with weights of eight bits.
    if (!(std::abs(one.number_at(got, i) - expected[i / 4][i % 4]) <= 0.3) && wrong.size() < 200)
      wrong += std::format("[{}]: {} for {}; ", i / 4, one.number_at(got, i), expected[i / 4][i % 4]);
  }
  CHECK_THAT(wrong, Catch::Equals(""));
}

}  // namespace

TEST_CASE("generated kernels get OpenCL's values from images, and zeros where it defines none", "[image-kernels]") {
  const char* const wanted = std::getenv("CLPOOL_GENERATED_KERNELS");
  const auto count = static_cast<unsigned>(wanted != nullptr ? std::stoul(wanted) : 60);
  const bool writes_3d = std::ranges::contains(test_pool().devices().front().extensions, "cl_khr_3d_image_writes");
  constexpr unsigned in_a_source = 60;
  for (unsigned first = 0; first < count; first += in_a_source) {
    std::vector<ImageCase> cases;
    std::string text = writes_3d ? "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n" : "";
    for (unsigned seed = first; seed < std::min(count, first + in_a_source); ++seed)
      text += cases.emplace_back(seed, writes_3d).text();
    const Source source = Source::from_text(text);
    const Session session = Pool::local({source}).connect();
    for (const ImageCase& one : cases) check_image_case(session, source, one);
  }
}

TEST_CASE("an image may lie anywhere in a buffer, and keeps to its range", "[image-kernels]") {
  const Source source = Source::from_text(R"(
kernel void mark(write_only image1d_buffer_t image) {
  write_imagei(image, (int)get_global_id(0) - 1, (int4)(get_image_width(image)));
})");
  const Session session = Pool::local({source}).connect();
  std::vector<int> values(4096);
  const auto buffer = session.buffer<int>(values.size());
  const Image image = Image::on_buffer(buffer.slice(1024, 12), {ChannelOrder::rgba, ChannelType::i32});
  List list = session.list();
  list.dispatch(session.kernel(source), {5}, {image}, {.out_of_bounds = OutOfBounds::zero}).read(buffer, values);
  CHECK(session.submit(list).get().warnings.size() == 1);
  std::vector<int> expected(values.size());
  std::fill_n(&expected[1024], 12, 3);
  CHECK((values == expected));
}

TEST_CASE("a kernel sees its image's shape, and a fault names the image and the coordinate", "[image-kernels]") {
  const Source source = Source::from_text(R"(
kernel void describe(read_only image2d_array_t image, global int* out) {
  vstore2(get_image_dim(image), 0, out);
  out[2] = get_image_array_size(image);
  out[3] = get_image_channel_order(image) == CLK_RGBA && get_image_channel_data_type(image) == CLK_UNORM_INT8;
}
kernel void poke(write_only image2d_t canvas, int y) { write_imagef(canvas, (int2)(0, y), (float4)(1)); })");
  const Session session = Pool::local({source}).connect();
  const ImageFormat format{ChannelOrder::rgba, ChannelType::unorm8};
  const Image layers = session.image({ImageType::image2d_array, format, 5, 6, 7}, {.name = "layers"});
  const auto out = session.buffer<int>(4);
  std::vector<int> seen(4);
  session.submit(session.list().dispatch(session.kernel(source, "describe"), {1}, {layers, out}).read(out, seen)).get();
  CHECK(seen == std::vector{5, 6, 7, 1});

  const Kernel poke = session.kernel(source, "poke");
  CHECK(to_string(poke.signature()) == "poke(write_only image2d_t canvas, int y)");
  REQUIRE_ERROR(session.list().dispatch(poke, {1}, {layers, 0}), bad_argument, "takes an image2d_t", "image2d_array_t");
  REQUIRE_ERROR(session.list().dispatch(poke, {1}, {nullptr, 0}), bad_argument, "canvas", "null");
  const Image canvas = session.image({ImageType::image2d, format, 5, 6});
  REQUIRE_ERROR(session.list().dispatch(poke, {1}, {canvas.bytes(0, 8), 0}), bad_range, "all of the pixels");
  REQUIRE_ERROR(session.submit(session.list().dispatch(poke, {1}, {canvas, -3})).get(), out_of_bounds,
                "poke wrote \"canvas\"", ":7: y is -3, size 6");
}

}  // namespace clpool::testing
