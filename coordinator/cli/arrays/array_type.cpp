#include "coordinator/cli/arrays/array_type.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <array>

#include "common/base/fail.hpp"

namespace clpool::cli {

std::uint64_t BufferForm::count() const { return product(shape); }
std::uint64_t BufferForm::bytes() const { return product(shape, element.size); }

std::optional<FileFormat> format_of(const std::filesystem::path& path) {
  const auto extension = path.extension();
  const auto is = [&](const char* known) { return ::strcasecmp(extension.c_str(), known) == 0; };
  if (is(".npy")) return FileFormat::npy;
  if (is(".png")) return FileFormat::png;
  if (is(".bin")) return FileFormat::bin;
  return {};
}

FileFormat require_format(const std::filesystem::path& path) {
  const auto format = format_of(path);
  if (!format) fail(ErrorKind::bad_input, "an array's file must end in .npy, .png or .bin");
  return *format;
}

std::uint64_t product(const Shape& shape, std::uint64_t times) {
  // Far enough below 2^64 that sums of such sizes cannot overflow either.
  constexpr std::uint64_t most = std::uint64_t{1} << 48U;
  for (const auto size : shape) {
    if (__builtin_mul_overflow(times, size, &times) || times > most) {
      fail(ErrorKind::limit, "an array of shape {} is larger than the limit of 256 TiB", shape_text(shape));
    }
  }
  return times;
}

std::string shape_text(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::uint64_t size_of(Scalar scalar) {
  constexpr std::array<std::uint8_t, 12> sizes{0, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
  return sizes.at(static_cast<std::size_t>(scalar));
}

bool is_real(Scalar scalar) { return scalar >= Scalar::f16; }
bool is_signed(Scalar integer) { return static_cast<int>(integer) % 2 == 1; }

ArrayType number_type(Scalar scalar) { return {.scalar = scalar, .size = size_of(scalar)}; }

std::string numpy_name(const ArrayType& type) {
  switch (type.kind) {
    case ArrayType::Kind::boolean:
      return "bool";
    case ArrayType::Kind::complex:
      return fmt::format("complex{}", type.size * 8);
    case ArrayType::Kind::record:
      return "structured";
    case ArrayType::Kind::bytes:
      return fmt::format("void{}", type.size * 8);
    case ArrayType::Kind::number:
      break;
  }
  const char* const integer = is_signed(type.scalar) ? "int" : "uint";
  return fmt::format("{}{}", is_real(type.scalar) ? "float" : integer, type.size * 8);
}

bool is_opaque(const Type& type) { return !type.scalar && type.fields.empty(); }

}  // namespace clpool::cli
