#include "coordinator/cli/arrays/input.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "coordinator/cli/arrays/conversion.hpp"
#include "coordinator/cli/arrays/fortran.hpp"
#include "coordinator/cli/arrays/npy.hpp"
#include "coordinator/cli/arrays/pixels.hpp"
#include "coordinator/cli/arrays/png.hpp"

namespace clpool::cli {
namespace {

/// Elements of an input, for as long as they are on their way.
struct InputLoan {
  InputLoan(std::shared_ptr<const Input> from, std::uint64_t begin, std::uint64_t end)
      : input(std::move(from)), first(begin), count(end - begin) {
    if (input->reads_file()) reading.emplace(input->file());
    bytes = input->read(first, count, scratch);
  }
  InputLoan(const InputLoan&) = delete;
  InputLoan& operator=(const InputLoan&) = delete;
  ~InputLoan() {
    constexpr std::uint64_t worth_a_system_call = 1U << 20U;
    if (bytes.size() >= worth_a_system_call) input->release(first, count);
  }

  std::shared_ptr<const Input> input;
  std::optional<FileBytes::Reading> reading;
  std::uint64_t first;
  std::uint64_t count;
  ScratchBytes scratch;
  std::span<const std::byte> bytes;
};

}  // namespace

Input::Input(const std::filesystem::path& path, Wanted wanted, bool cast)
    : Input(std::make_shared<const FileBytes>(path), require_format(path), wanted, cast) {}

Input::Input(std::shared_ptr<const FileBytes> file, FileFormat format, Wanted wanted, bool cast)
    : file_(std::move(file)), cast_(cast) {
  try {
    const FileBytes::Reading reading(*file_);
    open(format, wanted);
  } catch (const Error&) {
    // A file that is being rewritten looks damaged.
    file_->require_unchanged();
    throw;
  }
  if (!reads_file()) file_->require_unchanged();
}

void Input::open(FileFormat format, Wanted wanted) {
  const auto [element, image] = wanted;
  const bool chooses_pixels = image != nullptr && element == nullptr;
  if (format == FileFormat::bin) {
    if (image != nullptr) fail(ErrorKind::bad_argument, "an image needs a shape, so give it a .npy or .png file");
    open_raw(element != nullptr ? *element : own_type({}));
    return;
  }
  if (format == FileFormat::png) {
    const Type rgba{.lanes = 4};
    auto picture = decode_png(file_->bytes(), chooses_pixels ? &rgba : element, cast_, decoded_);
    is_image_ = true;
    array_ = std::move(picture.form);
    data_ = picture.samples;
  } else {
    auto header = read_npy_header(as_text(file_->bytes()));
    array_ = std::move(header.form);
    fortran_order_ =
        header.fortran_order && std::ranges::count_if(array_.shape, [](auto size) { return size > 1; }) > 1;
    data_ = file_->bytes().subspan(header.data_offset);
  }

  form_.element = element != nullptr ? *element : own_type(array_.type);
  if (chooses_pixels) {
    const std::uint64_t channels = is_image_ ? 4
                                   : array_.type.kind == ArrayType::Kind::complex
                                       ? 2
                                       : channels_of(array_.shape, *image->image);
    const bool is_mask = array_.type.kind == ArrayType::Kind::boolean;
    form_.element =
        pixel_type(*image, is_mask ? image->type.scalar.value_or(Scalar::f32) : array_.type.scalar, channels);
  }
  mapping_ = map_array(array_, form_.element, cast_);
  form_.shape = mapping_.shape;
  if (image != nullptr && form_.shape.size() > axes_of(*image->image) && form_.shape.back() == 1)
    form_.shape.pop_back();
  form_.saved = array_for(form_.element, form_.shape, &array_.type);
  // A flat array of vectors comes back flat.
  if (product(form_.saved.shape) == product(array_.shape)) form_.saved.shape = array_.shape;
  if (array_.type.kind == ArrayType::Kind::boolean && form_.saved.type.size == 1) {
    form_.saved.type.kind = ArrayType::Kind::boolean;
  }

  if (!cast_ && may_change_values(mapping_)) {
    ScratchBytes discarded;
    for_each_block(form_, [&](std::uint64_t first, std::uint64_t count) { read(first, count, discarded); });
  }
}

void Input::open_raw(const Type& element) {
  data_ = file_->bytes();
  if (data_.size() % element.size != 0) {
    fail(ErrorKind::bad_argument, "its {} bytes are not a whole number of {} elements, which have {} bytes each",
         data_.size(), element.name, element.size);
  }
  const Shape shape{data_.size() / element.size};
  mapping_ = {shape, element.size, element.size, {{.count = element.size}}};
  form_ = {element, shape, array_for(element, shape)};
}

std::span<const std::byte> Input::read(std::uint64_t first, std::uint64_t count, ScratchBytes& scratch) const {
  const bool identity = mapping_.is_identity();
  auto items = data_.subspan(first * mapping_.file_size, count * mapping_.file_size);
  ScratchBytes reordered;
  if (fortran_order_) {
    const auto room = (identity ? scratch : reordered).take(items.size());
    gather_c_order(*file_, data_.data(), array_, first * mapping_.file_size / array_.type.size, room);
    items = room;
  }
  if (identity) return items;
  const auto elements = scratch.take(count * mapping_.device_size);
  convert(mapping_, Direction::to_device, items, elements, first, cast_);
  release(first, count);
  return elements;
}

void Input::release(std::uint64_t first, std::uint64_t count) const {
  if (reads_file()) file_->release(data_.subspan(first * mapping_.file_size, count * mapping_.file_size));
}

HostBytes lend_bytes(std::shared_ptr<const Input> input, std::uint64_t offset, std::uint64_t size) {
  const std::uint64_t element = input->form().element.size;
  const auto loan =
      std::make_shared<InputLoan>(std::move(input), offset / element, (offset + size + element - 1) / element);
  return {loan->bytes.subspan(offset % element, size), loan};
}

}  // namespace clpool::cli
