#pragma once

#include <clpool/buffer.hpp>
#include <clpool/image.hpp>
#include <clpool/types.hpp>
#include <concepts>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace clpool {

/// Local memory for each group, in elements of the parameter's type.
struct Local {
  std::uint64_t elements = 0;
};
struct LocalBytes {
  std::uint64_t bytes = 0;
};
/// A value exactly as the device lays it out. Only its size is checked.
struct RawValue {
  std::string bytes;
};
/// A value to be read as the parameter's own type, such as "2.5" or "1,2,3,4".
struct TextValue {
  std::string text;
};
/// The kernel sees a buffer of `whole` bytes, of which only `part`, from byte `begin` on, is on the device. The rest is
/// out of bounds. `begin` and the part's offset in its buffer differ by a multiple of 128.
struct Window {
  RawBuffer part;
  std::uint64_t begin = 0;
  std::uint64_t whole = 0;
};
/// A vector's lanes, or a struct's fields in order.
using Numbers = std::vector<Number>;

template <class T>
  requires std::is_arithmetic_v<T>
constexpr Number number(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<double>(value);
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<std::int64_t>(value);
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

template <class... T>
Numbers numbers(T... values) {
  return {number(values)...};
}

template <class T>
  requires std::is_trivially_copyable_v<T>
RawValue raw(const T& value) {
  return {std::string(reinterpret_cast<const char*>(&value), sizeof value)};
}

/// One kernel argument. A number is converted to the parameter's type, or refused if it does not fit.
class Value {
 public:
  using Held = std::variant<std::nullptr_t, Number, Numbers, RawBuffer, Local, LocalBytes, RawValue, TextValue, Window,
                            Image, Sampler>;

  template <class T>
    requires std::is_arithmetic_v<T>
  Value(T value) : held_(number(value)) {}
  template <class T>
    requires(!std::is_arithmetic_v<T> && std::constructible_from<Held, T>)
  Value(T value) : held_(std::move(value)) {}

  const Held& held() const { return held_; }

 private:
  Held held_;
};

/// A value, with its parameter's name unless it goes by position.
struct Argument {
  template <class T>
    requires std::constructible_from<Value, T>
  Argument(T by_position) : value(std::move(by_position)) {}
  Argument(std::string parameter, Value by_name) : name(std::move(parameter)), value(std::move(by_name)) {}

  std::string name;
  Value value;
};

/// A reusable set of arguments: `{x, y, out, 2.5}`, `{{"a", 2.5}, {"x", x}, ...}`, or positions first and then names.
class Arguments {
 public:
  Arguments() = default;
  Arguments(std::initializer_list<Argument> arguments) : list_(arguments) {}

  /// Adds the next argument by position.
  Arguments& add(Value value);
  /// Adds or replaces the argument of that name.
  Arguments& set(const std::string& name, Value value);
  /// Replaces the argument at that position.
  Arguments& set(std::size_t position, Value value);

  std::span<const Argument> list() const { return list_; }

 private:
  std::vector<Argument> list_;
};

/// Such as `(x = "input"[4096 bytes], a = 2.5)`.
std::string to_string(const Arguments& arguments);
std::ostream& operator<<(std::ostream& stream, const Arguments& arguments);

}  // namespace clpool
