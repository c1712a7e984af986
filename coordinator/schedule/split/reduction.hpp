#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace clpool::wire {
class Parameter;
}  // namespace clpool::wire

namespace clpool::schedule {

/// How the pieces' copies of a buffer are combined, lane by lane. Every operation is exact, so their order is free.
struct Reduction {
  enum class Kind { sum, min, max, bit_and, bit_or, bit_xor };

  /// Nothing unless the worker's compiler has proved that the kernel only accumulates through the parameter.
  static std::optional<Reduction> of(const wire::Parameter& parameter);

  /// One lane of what a piece's copy starts with.
  std::vector<std::byte> identity() const;
  /// Bytes past the last whole lane stay as they are, since no atomic can reach them.
  void combine(std::span<std::byte> total, std::span<const std::byte> part) const;

  bool operator==(const Reduction&) const = default;

  Kind kind = Kind::sum;
  std::size_t lane_bytes = 4;  ///< 4 or 8.
  bool is_signed = false;
};

}  // namespace clpool::schedule
