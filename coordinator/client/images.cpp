// Making images, and the commands on their pixels. An image on a buffer gets that buffer's commands.

#include "common/validation/image_rules.hpp"
#include "coordinator/client/binding.hpp"
#include "coordinator/client/list_builder.hpp"

namespace clpool {
namespace {

using client::Resources;
using client::use_buffer;
using Extras = client::ListBuilder::Extras;

void set_pixels(wire::Pixels& message, const Pixels& pixels) {
  message.set_x(pixels[0]);
  message.set_y(pixels[1]);
  message.set_z(pixels[2]);
}

bool is_on_buffer(const Image& image) { return image.shape().type == ImageType::image1d_buffer; }

/// Checks the region, and gives the size of its bytes.
Region bytes_of(const Image& image, const ImageRegion& region) {
  const ImageShape& shape = image.shape();
  const std::uint32_t element = element_size(shape.format);
  require_within(PixelBox{region.origin, region.size, element},
                 ImageSpec{static_cast<wire::ImageType>(shape.type), shape.format, image.whole().size}, image.name());
  return {region.size[0] * element, region.size[1], region.size[2]};
}

RawBuffer range_of(const Image& on_buffer, const ImageRegion& region) {
  const std::uint64_t length = bytes_of(on_buffer, region).row_bytes;
  return on_buffer.bytes(region.origin[0] * element_size(on_buffer.shape().format), length);
}

void set_box(auto& command, const Image& image, const ImageRegion& region, Resources& uses) {
  command.set_image(use_buffer(image, uses));
  set_pixels(*command.mutable_origin(), region.origin);
  set_pixels(*command.mutable_region(), region.size);
  command.set_element_size(element_size(image.shape().format));
}

void set_transfer(auto& command, const Image& image, const ImageRegion& region, std::span<const std::byte> host,
                  const Layout& layout, Resources& uses, Extras& extras) {
  set_box(command, image, region, uses);
  extras.host = client::HostRange{const_cast<std::byte*>(host.data()),
                                  client::block_within(layout, bytes_of(image, region), host.size(), "host memory")};
}

}  // namespace

Image Image::on_buffer(const RawBuffer& range, ImageFormat format) {
  const std::uint32_t element = element_size(format);
  if (element == 0 || range.size_bytes() % element != 0) {
    fail(ErrorKind::bad_argument, "the {} bytes of \"{}\" are not whole pixels of {}", range.size_bytes(), range.name(),
         to_string(format));
  }
  return {range.bytes(0, range.size_bytes()), {ImageType::image1d_buffer, format, range.size_bytes() / element}};
}

Image Session::image(const ImageShape& shape, const BufferOptions& options) const {
  if (shape.type == ImageType::image1d_buffer)
    return Image::on_buffer(raw_buffer(byte_size(shape.width, element_size(shape.format)), options), shape.format);
  wire::Create create;
  wire::ImageShape& image = *create.mutable_image();
  image.set_type(static_cast<wire::ImageType>(shape.type));
  client::set_format(*image.mutable_format(), shape.format);
  set_pixels(*image.mutable_size(), {shape.width, shape.height, shape.depth});
  create.set_size(shape.size_bytes());
  return {this->create(std::move(create), options), shape};
}

List& List::write_image(const Image& to, const ImageRegion& region, std::span<const std::byte> from, Layout layout) {
  if (is_on_buffer(to)) return write_rect(range_of(to, region), {}, from, layout, bytes_of(to, region));
  builder_->add([&](wire::Command& command, Resources& uses, Extras& extras) {
    set_transfer(*command.mutable_write_image(), to, region, from, layout, uses, extras);
  });
  return *this;
}

List& List::read_image(const Image& from, const ImageRegion& region, std::span<std::byte> to, Layout layout) {
  if (is_on_buffer(from)) return read_rect(range_of(from, region), {}, to, layout, bytes_of(from, region));
  builder_->add([&](wire::Command& command, Resources& uses, Extras& extras) {
    set_transfer(*command.mutable_read_image(), from, region, to, layout, uses, extras);
  });
  return *this;
}

List& List::fill_image(const Image& to, const ImageRegion& region, const Color& color) {
  const std::string pixel = pack_pixel(to.shape().format, color);
  if (is_on_buffer(to)) return fill(range_of(to, region), std::as_bytes(std::span(pixel)));
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    set_box(*command.mutable_fill_image(), to, region, uses);
    command.mutable_fill_image()->set_pixel(pixel);
  });
  return *this;
}

List& List::copy_image(const Image& from, const ImageRegion& region, const Image& to, Pixels origin) {
  if (from.shape().format == to.shape().format) {
    if (is_on_buffer(from)) return copy_to_image(range_of(from, region), to, {origin, region.size});
    if (is_on_buffer(to)) return copy_from_image(from, region, range_of(to, {origin, region.size}));
  }
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    auto& copy = *command.mutable_copy_image();
    copy.set_source_image(use_buffer(from, uses));
    set_pixels(*copy.mutable_source_origin(), region.origin);
    copy.set_target_image(use_buffer(to, uses));
    set_pixels(*copy.mutable_target_origin(), origin);
    set_pixels(*copy.mutable_region(), region.size);
    copy.set_element_size(element_size(from.shape().format));
  });
  return *this;
}

List& List::copy_from_image(const Image& from, const ImageRegion& region, const RawBuffer& to) {
  if (is_on_buffer(from)) return copy(range_of(from, region), to);
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    set_box(*command.mutable_copy_image_to_buffer(), from, region, uses);
    client::set_range(*command.mutable_copy_image_to_buffer(), to, uses);
  });
  return *this;
}

List& List::copy_to_image(const RawBuffer& from, const Image& to, const ImageRegion& region) {
  if (is_on_buffer(to)) return copy(from, range_of(to, region));
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    set_box(*command.mutable_copy_buffer_to_image(), to, region, uses);
    client::set_range(*command.mutable_copy_buffer_to_image(), from, uses);
  });
  return *this;
}

}  // namespace clpool
