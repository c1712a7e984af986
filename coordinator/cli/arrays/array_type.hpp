#pragma once

#include <clpool/types.hpp>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace clpool::cli {

/// Sizes in NumPy's order: the last axis varies fastest.
using Shape = std::vector<std::uint64_t>;

struct ArrayField;

/// The type of an array's items in a file: what NumPy calls a dtype.
struct ArrayType {
  enum class Kind { number, boolean, complex, record, bytes };

  Kind kind = Kind::number;
  Scalar scalar = Scalar::u8;  ///< Of a number, or of each half of a complex one.
  std::uint64_t size = 1;
  bool big_endian = false;
  std::vector<ArrayField> fields;
};

struct ArrayForm {
  ArrayType type;
  Shape shape;
};

struct ArrayField {
  std::string name;
  std::uint64_t offset = 0;
  ArrayForm form;
};

/// What a buffer holds, and the array that it becomes when it is saved.
struct BufferForm {
  Type element;
  Shape shape;  ///< In elements, so with no axis for a vector's lanes.
  ArrayForm saved;
  bool is_image = false;  ///< Its floats from 0 to 1 then span a PNG's samples.

  std::uint64_t count() const;
  std::uint64_t bytes() const;
};

enum class FileFormat { npy, png, bin };

/// By the file's extension, in any case.
std::optional<FileFormat> format_of(const std::filesystem::path& path);
/// The same, but throws for any other extension.
FileFormat require_format(const std::filesystem::path& path);

/// The product of the sizes and `times`. Throws if it is absurdly large.
std::uint64_t product(const Shape& shape, std::uint64_t times = 1);
/// As Python prints it, such as "(3,)".
std::string shape_text(const Shape& shape);

std::uint64_t size_of(Scalar scalar);
bool is_real(Scalar scalar);
bool is_signed(Scalar integer);
ArrayType number_type(Scalar scalar);
/// As NumPy calls it, such as "float32".
std::string numpy_name(const ArrayType& type);
/// Void or a union, of which only the size is known.
bool is_opaque(const Type& type);

template <class Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

}  // namespace clpool::cli
