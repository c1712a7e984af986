#pragma once

#include <array>
#include <clpool/pixel_format.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace clpool {

enum class Scalar { i8 = 1, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64 };

struct Field;

/// An OpenCL C type as the device lays it out. A scalar or vector has `scalar` and `lanes`, a struct has `fields`, and
/// void or a union has neither.
struct Type {
  std::string name;
  std::uint64_t size = 0;  ///< With padding: 16 for float3.
  std::uint64_t alignment = 0;
  std::optional<Scalar> scalar;
  std::uint32_t lanes = 0;
  std::vector<Field> fields;
};

struct Field {
  std::string name;
  std::uint64_t offset = 0;
  std::vector<std::uint64_t> extents;  ///< An array's dimensions, outermost first.
  Type type;
};

enum class Space { value, global, constant, local };

struct Parameter {
  std::string name;
  Space space = Space::value;
  Type type;  ///< Of the value, or of what the pointer points to.
  bool is_const = false;
  bool is_restrict = false;
  bool is_volatile = false;
  bool may_read = false;  ///< As the code shows, whatever `const` says.
  bool may_write = false;
  std::optional<ImageType> image;  ///< An image is global, and its access qualifier decides `may_read` and `may_write`.
  bool is_sampler = false;         ///< A sampler is a value.
};

struct Signature {
  std::string name;
  std::string digest;  ///< Of the program that the kernel is in.
  std::vector<Parameter> parameters;
  std::optional<std::array<std::uint64_t, 3>> required_group;
  std::string attributes;
  bool needs_whole_groups = false;
  bool needs_fp64 = false;
  bool needs_fp16 = false;
  bool unchecked = false;          ///< The worker's owner allowed it without bounds checks.
  std::uint64_t local_memory = 0;  ///< Bytes that it declares itself.
};

/// Such as "saxpy(global const float* x, ..., float a)".
std::string to_string(const Signature& signature);
std::string to_string(const Parameter& parameter);

using Number = std::variant<std::int64_t, std::uint64_t, double>;

/// The bytes of a value of `type`, from one number for each lane and field in order. Throws `bad_argument` for a wrong
/// count, and for a number that the type cannot hold. Only a fraction is rounded, to the nearest float.
std::string pack_value(const Type& type, std::span<const Number> numbers);
/// The same from text, such as "2.5" or "1,2,3,4".
std::string parse_value(const Type& type, std::string_view text);

}  // namespace clpool
