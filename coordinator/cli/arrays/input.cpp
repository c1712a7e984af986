#include "coordinator/cli/arrays/input.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "coordinator/cli/arrays/conversion.hpp"
#include "coordinator/cli/arrays/fortran.hpp"
#include "coordinator/cli/arrays/npy.hpp"
#include "coordinator/cli/arrays/png.hpp"

namespace clpool::cli {

Input::Input(const std::filesystem::path& path, const Type* element, bool cast) : file_(path), cast_(cast) {
  const auto format = require_format(path);
  if (format == FileFormat::bin) {
    open_raw(element != nullptr ? *element : own_type({}));
    return;
  }
  if (format == FileFormat::png) {
    auto image = decode_png(file_.bytes(), element != nullptr ? element->lanes : 0, cast, decoded_);
    is_image_ = true;
    array_ = std::move(image.form);
    data_ = image.samples;
  } else {
    auto header = read_npy_header(as_text(file_.bytes()));
    array_ = std::move(header.form);
    fortran_order_ =
        header.fortran_order && std::ranges::count_if(array_.shape, [](auto size) { return size > 1; }) > 1;
    data_ = file_.bytes().subspan(header.data_offset);
  }

  form_.element = element != nullptr ? *element : own_type(array_.type);
  mapping_ = map_array(array_, form_.element, cast);
  form_.shape = mapping_.shape;
  form_.saved = array_for(form_.element, form_.shape, &array_.type);
  // A flat array of vectors comes back flat.
  if (product(form_.saved.shape) == product(array_.shape)) form_.saved.shape = array_.shape;
  if (array_.type.kind == ArrayType::Kind::boolean && form_.saved.type.size == 1) {
    form_.saved.type.kind = ArrayType::Kind::boolean;
  }

  if (!cast && may_change_values(mapping_)) {
    Scratch discarded;
    for_each_block(form_, [&](std::uint64_t first, std::uint64_t count) { read(first, count, discarded); });
  }
}

void Input::open_raw(const Type& element) {
  data_ = file_.bytes();
  if (data_.size() % element.size != 0) {
    fail(ErrorKind::bad_argument, "its {} bytes are not a whole number of {} elements, which have {} bytes each",
         data_.size(), element.name, element.size);
  }
  const Shape shape{data_.size() / element.size};
  mapping_ = {shape, element.size, element.size, {{.count = element.size}}};
  form_ = {element, shape, array_for(element, shape)};
}

std::span<const std::byte> Input::read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const {
  const bool identity = mapping_.is_identity();
  auto items = data_.subspan(first * mapping_.file_size, count * mapping_.file_size);
  Scratch reordered;
  if (fortran_order_) {
    const auto room = (identity ? scratch : reordered).take(items.size());
    gather_c_order(file_, data_.data(), array_, first * mapping_.file_size / array_.type.size, room);
    items = room;
  }
  if (identity) return items;
  const auto elements = scratch.take(count * mapping_.device_size);
  convert(mapping_, Direction::to_device, items, elements, first, cast_);
  release(first, count);
  return elements;
}

Content Input::content() const {
  return {form_.bytes(), [this](std::uint64_t offset, std::uint64_t size, const Content::Take& take) {
            const std::uint64_t element = form_.element.size;
            const std::uint64_t first = offset / element;
            const std::uint64_t count = (offset + size + element - 1) / element - first;
            Scratch scratch;
            take(read(first, count, scratch).subspan(offset % element, size));
            release(first, count);
          }};
}

void Input::release(std::uint64_t first, std::uint64_t count) const {
  if (!is_image_) file_.release(data_.subspan(first * mapping_.file_size, count * mapping_.file_size));
}

}  // namespace clpool::cli
