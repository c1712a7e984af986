// The commands on images, against a copy of the pixels on the host.

#include <algorithm>
#include <random>

#include "tests/library/fixture.hpp"

namespace clpool::testing {
namespace {

using HostPixels = std::vector<std::byte>;

struct ModelledImage {
  Image image;
  HostPixels bytes = HostPixels(image.size_bytes());

  /// Calls `use(byte of the image, x in bytes, y, z)` for each byte of the region.
  void for_each_byte(const ImageRegion& region, auto use) {
    const ImageShape& shape = image.shape();
    const std::uint64_t element = element_size(shape.format);
    for (std::uint64_t z = 0; z < region.size[2]; ++z) {
      for (std::uint64_t y = 0; y < region.size[1]; ++y) {
        const std::uint64_t row = (region.origin[2] + z) * shape.height + region.origin[1] + y;
        for (std::uint64_t x = 0; x < region.size[0] * element; ++x)
          use(bytes[(row * shape.width + region.origin[0]) * element + x], x, y, z);
      }
    }
  }

  HostPixels packed(const ImageRegion& region) {
    HostPixels result;
    for_each_byte(region, [&](std::byte& byte, auto...) { result.push_back(byte); });
    return result;
  }

  void unpack(const ImageRegion& region, const HostPixels& from) {
    auto next = from.begin();
    for_each_byte(region, [&](std::byte& byte, auto...) { byte = *next++; });
  }
};

struct RandomImages : Fixture {
  std::mt19937_64 random{13};

  std::uint64_t up_to(std::uint64_t most) { return random() % (most + 1); }

  HostPixels noise(std::uint64_t size) {
    HostPixels bytes(size);
    for (auto& byte : bytes) byte = static_cast<std::byte>(random());
    return bytes;
  }

  ImageRegion place(Pixels size, const Image& image) {
    ImageRegion region{{}, size};
    for (std::size_t d = 0; d < 3; ++d) region.origin[d] = up_to(image.whole().size[d] - size[d]);
    return region;
  }

  Pixels size_within(const Image& one, const Image& other) {
    Pixels size{};
    for (std::size_t d = 0; d < 3; ++d) {
      const std::uint64_t most = std::min(one.whole().size[d], other.whole().size[d]);
      size[d] = up_to(2) == 0 ? most : 1 + up_to(most - 1);
    }
    return size;
  }

  void transfer_with_pitches(ModelledImage& model) {
    const ImageRegion region = place(size_within(model.image, model.image), model.image);
    Layout layout{up_to(9), region.size[0] * element_size(model.image.shape().format) + up_to(5)};
    layout.slice_pitch = layout.row_pitch * (region.size[1] + up_to(2));
    HostPixels host = noise(layout.offset + layout.slice_pitch * region.size[2]);
    HostPixels expected = host;
    const bool writes = up_to(1) == 0;
    model.for_each_byte(region, [&](std::byte& byte, auto x, auto y, auto z) {
      std::byte& other = expected[layout.offset + z * layout.slice_pitch + y * layout.row_pitch + x];
      writes ? byte = other : other = byte;
    });
    List list = session.list();
    run(writes ? list.write_image(model.image, region, host, layout)
               : list.read_image(model.image, region, host, layout));
    REQUIRE((host == expected));
  }

  void copy_between(ModelledImage& from, ModelledImage& to) {
    const Pixels size = size_within(from.image, to.image);
    const ImageRegion source = place(size, from.image);
    const ImageRegion target = place(size, to.image);
    const HostPixels moved = from.packed(source);
    to.unpack(target, moved);
    if (up_to(1) == 0) {
      run(session.list().copy_image(from.image, source, to.image, target.origin));
      return;
    }
    const RawBuffer between = session.raw_buffer(moved.size() + 32).bytes(up_to(32), moved.size());
    run(session.list().copy_from_image(from.image, source, between).copy_to_image(between, to.image, target));
  }

  void copy_a_run(ModelledImage& from, ModelledImage& to) {
    const std::uint64_t element = element_size(to.image.shape().format);
    const std::uint64_t size = element * up_to(std::min(from.bytes.size(), to.bytes.size()) / element);
    const std::uint64_t source = element * up_to((from.bytes.size() - size) / element);
    const std::uint64_t target = element * up_to((to.bytes.size() - size) / element);
    std::ranges::copy(std::span(from.bytes).subspan(source, size), to.bytes.data() + target);
    run(session.list().copy(from.image.bytes(source, size), to.image.bytes(target, size)));
  }

  void fill(ModelledImage& model) {
    const ImageRegion region = place(size_within(model.image, model.image), model.image);
    const std::array<std::uint32_t, 4> color{1, 2, 3, static_cast<std::uint32_t>(up_to(255))};
    const std::uint64_t channel = element_size(model.image.shape().format) / 4;
    model.for_each_byte(region, [&](std::byte& byte, std::uint64_t x, auto...) {
      byte = static_cast<std::byte>(x % channel == 0 ? color[x / channel % 4] : 0);
    });
    run(session.list().fill_image(model.image, region, color));
  }

  void require_as_modelled(const ModelledImage& model) const {
    HostPixels got(model.bytes.size(), std::byte{1});
    run(session.list().read(model.image, got));
    REQUIRE((got == model.bytes));
  }
};

}  // namespace

TEST_CASE_METHOD(RandomImages, "images of every type start as zeros, and follow random commands", "[images]") {
  const ImageFormat format{ChannelOrder::rgba, GENERATE(ChannelType::u8, ChannelType::u32)};
  std::vector<ModelledImage> models;
  // The larger ones cross the network in chunks, which end in the middle of rows and slices.
  for (const ImageShape& shape : {ImageShape{ImageType::image1d, format, 300},
                                  {ImageType::image1d_buffer, format, 77},
                                  {ImageType::image1d_array, format, 21, 9},
                                  {ImageType::image2d, format, 331, 211},
                                  {ImageType::image2d_array, format, 5, 7, 3},
                                  {ImageType::image3d, format, 53, 47, 29}}) {
    run(session.list().write(session.image(shape), noise(shape.size_bytes())));
    models.push_back({session.image(shape)});
    require_as_modelled(models.back());
    run(session.list().write(models.back().image, models.back().bytes = noise(shape.size_bytes())));
  }
  for (std::size_t step = 0; step < 150; ++step) {
    ModelledImage& target = models[step % models.size()];
    ModelledImage& source = models[(step + 1 + up_to(models.size() - 2)) % models.size()];
    const std::uint64_t command = up_to(5);
    CAPTURE(step, command, to_string(source.image.shape()), to_string(target.image.shape()));
    if (command <= 1) transfer_with_pitches(target);
    if (command == 2 || command == 3) copy_between(source, target);
    if (command == 4) copy_a_run(source, target);
    if (command == 5) fill(target);
    require_as_modelled(target);
  }
}

TEST_CASE_METHOD(Fixture, "commands on images are refused with the rule that they break") {
  const ImageFormat rgba8{ChannelOrder::rgba, ChannelType::unorm8};
  const Image image = session.image({ImageType::image2d, rgba8, 8, 4}, {.name = "photo"});
  const Image floats = session.image({ImageType::image2d, {}, 8, 4}, {.name = "depth"});
  const std::array<float, 4> white{1, 1, 1, 1};
  HostPixels host(128);
  List list = session.list();
  REQUIRE_ERROR(session.image({ImageType::image2d, rgba8, 8, 4, 2}), bad_range, "8 x 4 x 2", "image2d_t");
  REQUIRE_ERROR(session.image({ImageType::image3d, rgba8, 1ULL << 32U, 1ULL << 32U, 1}), bad_range, "image3d_t");
  REQUIRE_ERROR(session.image({ImageType::image1d, rgba8, 0}), bad_range, "0 x 1 x 1");
  REQUIRE_ERROR(session.image({ImageType::image1d, {ChannelOrder::rgb, ChannelType::f32}}), bad_argument, "rgb f32");
  REQUIRE_ERROR(list.fill_image(image, {{7, 0, 0}, {2, 1, 1}}, white), bad_range, "photo", "8 x 4 x 1");
  REQUIRE_ERROR(list.fill_image(image, {{~0ULL, 0, 0}, {2, 1, 1}}, white), bad_range, "outside");
  REQUIRE_ERROR(list.fill_image(image, {{}, {1, 0, 1}}, white), bad_range, "empty");
  REQUIRE_ERROR(list.fill_image(image, image.whole(), std::array{1, 2, 3, 4}), bad_argument, "four floats");
  REQUIRE_ERROR(list.read_image(image, image.whole(), host, {.row_pitch = 31}), bad_range, "row pitch");
  REQUIRE_ERROR(list.read_image(image, image.whole(), host, {.row_pitch = 33}), bad_range, "host memory");
  REQUIRE_ERROR(list.read(image.bytes(1, 4), std::span(host).first(4)), bad_range, "4-byte pixels");
  REQUIRE_ERROR(list.copy_image(image, {{}, {2, 2, 1}}, image, {1, 1, 0}), overlap, "photo");
  REQUIRE_ERROR(list.copy_image(image, image.whole(), floats), bad_range, "depth", "16 bytes");
  REQUIRE_ERROR(list.copy_from_image(image, image.whole(), session.raw_buffer(127)), bad_range, "128", "127");
  REQUIRE_ERROR(list.dispatch(kernel("add"), {1}, {image, 1}), bad_argument, "takes a buffer", "image2d_t");
  CHECK(list.size() == 0);
}

TEST_CASE("a color is packed as OpenCL converts it") {
  const auto packed = [](ChannelOrder order, ChannelType type, const Color& color) {
    const std::string pixel = pack_pixel({order, type}, color);
    return std::vector<std::uint8_t>(pixel.begin(), pixel.end());
  };
  using Pixel = std::vector<std::uint8_t>;
  using enum ChannelOrder;
  CHECK(packed(bgra, ChannelType::unorm8, std::array{0.5F, 2.0F, -1.0F, NAN}) == Pixel{0, 255, 128, 0});
  CHECK(packed(argb, ChannelType::snorm8, std::array{-1.0F, 1.0F, 0.25F, -9.0F}) == Pixel{128, 129, 127, 32});
  CHECK(packed(ra, ChannelType::i8, std::array{-300, 1, 2, 300}) == Pixel{128, 127});
  CHECK(packed(rg, ChannelType::u16, std::array{70000U, 258U, 0U, 0U}) == Pixel{255, 255, 2, 1});
  CHECK(packed(a, ChannelType::f16, std::array{0.0F, 0.0F, 0.0F, -2.0F}) == Pixel{0, 0xc0});
  CHECK(packed(rgb, ChannelType::unorm565, std::array{1.0F, 0.0F, 1.0F, 0.0F}) == Pixel{0x1f, 0xf8});
  CHECK(packed(rgb, ChannelType::unorm101010, std::array{0.0F, 1.0F, 0.0F, 1.0F}) == Pixel{0, 0xfc, 0x0f, 0});
}

}  // namespace clpool::testing
