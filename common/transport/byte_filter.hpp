#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace clpool {

/// A reversible rearrangement that helps arrays of numbers to compress. The bytes are read as integers of one width,
/// each may be replaced by its difference from a close predecessor, and the results are shuffled into planes: all first
/// bytes, then all second bytes, and so on. Bytes past the last whole integer stay at the end.
class ByteFilter {
 public:
  /// The one that changes nothing.
  ByteFilter() = default;
  /// Throws `protocol` if there is none with that number.
  explicit ByteFilter(std::uint8_t number);
  /// The one that leaves the least entropy in a sample of the bytes.
  static ByteFilter best_for(std::span<const std::byte> bytes);

  std::uint8_t number() const { return number_; }
  std::size_t planes() const;
  /// That part of a result of `apply`.
  std::span<std::byte> plane(std::span<std::byte> filtered, std::size_t index) const;

  // The two ranges have one size, and do not overlap.
  void apply(std::span<const std::byte> from, std::span<std::byte> to) const;
  void undo(std::span<const std::byte> from, std::span<std::byte> to) const;

  static constexpr std::uint8_t count = 16;

 private:
  std::uint8_t number_ = 0;
};

}  // namespace clpool
