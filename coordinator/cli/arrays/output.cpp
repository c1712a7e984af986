#include "coordinator/cli/arrays/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/arrays/conversion.hpp"
#include "coordinator/cli/arrays/npy.hpp"
#include "coordinator/cli/arrays/png.hpp"

namespace clpool::cli {
namespace {

/// A link stays, and the file that it leads to is replaced.
std::filesystem::path behind_links(std::filesystem::path path) {
  constexpr int max_links = 40;
  std::error_code not_a_link;
  for (int i = 0; i < max_links; ++i) {
    const auto target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

}  // namespace

std::filesystem::path real_path(const std::filesystem::path& path) {
  const auto absolute = std::filesystem::absolute(behind_links(path));
  std::error_code error;
  auto real = std::filesystem::weakly_canonical(absolute, error);
  return error ? absolute.lexically_normal() : real;
}

Output::Output(const std::filesystem::path& path, const BufferForm& form, bool cast, bool may_need_16_bits)
    : format_(require_format(path)), cast_(cast), path_(behind_links(path)), file_(path_), array_(form.saved) {
  if (struct stat old{}; ::stat(path_.c_str(), &old) == 0) {
    if (!S_ISREG(old.st_mode)) fail(ErrorKind::io, "it exists, and is not a regular file");
    // A private file stays private.
    ::fchmod(file_.fd(), old.st_mode & ACCESSPERMS);
  } else if (errno != ENOENT) {
    fail_errno("cannot write it");
  }

  if (format_ == FileFormat::bin) {
    reserve(form.bytes());
    return;
  }
  if (format_ == FileFormat::png) {
    if (array_.type.kind != ArrayType::Kind::number && array_.type.kind != ArrayType::Kind::boolean) {
      fail(ErrorKind::bad_argument, "a PNG cannot hold a {} array; save it as .npy", numpy_name(array_.type));
    }
    require_image_shape(array_.shape);
    depth_by_values_ = may_need_16_bits && array_.type.scalar != Scalar::u16;
    if (array_.type.scalar != Scalar::u16) array_.type = number_type(depth_by_values_ ? Scalar::u16 : Scalar::u8);
    if (form.is_image && is_real(*form.element.scalar)) {
      scaled_from_ = form.element;
      depth_by_values_ = false;
    }
    image_ = converted_.take(product(array_.shape, array_.type.size));
  } else {
    const auto header = npy_header(array_);
    reserve(header.size() + product(array_.shape, array_.type.size));
    file_.write(header);
  }
  mapping_ = map_array(array_, form.element);
}

void Output::reserve(std::uint64_t bytes) const {
  constexpr std::uint64_t worth_reserving = 1U << 20U;
  if (bytes < worth_reserving) return;
  if (::fallocate(file_.fd(), 0, 0, static_cast<off_t>(bytes)) != 0 && errno != EOPNOTSUPP) {
    fail_errno(fmt::format("cannot make room for its {}", format_bytes(bytes)));
  }
}

// A mask comes back as a mask, unless the job has put other numbers in it.
void Output::keep_boolean_or_widen(std::span<const std::byte> elements) {
  if (std::ranges::all_of(elements, [](std::byte value) { return value <= std::byte{1}; })) return;
  array_.type.kind = ArrayType::Kind::number;
  const auto header = npy_header(array_);
  if (::pwrite(file_.fd(), header.data(), header.size(), 0) < 0) fail_errno("cannot write it");
}

// As a kernel's write to an image of such samples would.
void Output::scale_to_samples(std::span<const std::byte> elements, std::span<std::byte> samples) const {
  const Type& pixel = *scaled_from_;
  const std::uint64_t width = array_.type.size;
  const double most = width == 1 ? 255 : 65535;
  for (std::size_t i = 0; i < samples.size() / width; ++i) {
    const double value =
        number_at(*pixel.scalar, &elements[i / pixel.lanes * pixel.size + i % pixel.lanes * size_of(*pixel.scalar)]);
    const auto sample =
        static_cast<std::uint16_t>(std::isnan(value) ? 0 : std::lrint(std::clamp(value, 0.0, 1.0) * most));
    std::memcpy(&samples[i * width], &sample, width);
  }
}

void Output::append(std::span<const std::byte> elements) {
  if (format_ == FileFormat::npy && array_.type.kind == ArrayType::Kind::boolean) keep_boolean_or_widen(elements);
  if (format_ == FileFormat::bin || (format_ == FileFormat::npy && mapping_.is_identity())) {
    file_.write(as_text(elements));
    return;
  }
  const auto count = elements.size() / mapping_.device_size;
  const auto size = count * mapping_.file_size;
  const auto items = image_.empty() ? converted_.take(size) : image_.subspan(appended_ * mapping_.file_size, size);
  if (scaled_from_) {
    scale_to_samples(elements, items);
  } else {
    convert(mapping_, Direction::to_file, elements, items, appended_, cast_);
  }
  appended_ += count;
  if (image_.empty()) file_.write(as_text(items));
}

void Output::finish() {
  if (format_ != FileFormat::png) return;
  file_.write(encode_png(depth_by_values_ ? narrow_if_exact(array_, image_) : Picture{array_, image_}));
}

}  // namespace clpool::cli
