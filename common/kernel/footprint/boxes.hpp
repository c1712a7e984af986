#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace clpool {

struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool operator==(const ByteRange&) const = default;
};

/// `run` bytes at `origin`, repeated along each axis, less whatever lies outside `clip`.
struct StridedBox {
  struct Axis {
    std::int64_t stride;  ///< Positive.
    std::int64_t count;

    auto operator<=>(const Axis&) const = default;
  };

  /// No byte of a box, clipped or not, is further from zero.
  static constexpr std::int64_t max_offset = std::int64_t{1} << 60;

  std::int64_t origin = 0;
  std::int64_t run = 0;
  std::vector<Axis> axes;  ///< Shortest stride first.
  ByteRange clip;

  static StridedBox of_range(ByteRange range);
  /// Sorts the axes, and folds those that continue the run or one another.
  void simplify();
  bool operator==(const StridedBox&) const = default;
};

/// Joins boxes that repeat or interleave, such as those of a struct's fields. The bytes stay the same.
void merge_boxes(std::vector<StridedBox>& boxes);

inline constexpr std::size_t default_max_ranges = 4096;

/// Sorted, separate ranges that hold every byte of the boxes. To keep to about `max_ranges`, gaps are filled in.
std::vector<ByteRange> ranges_around(std::span<const StridedBox> boxes, std::size_t max_ranges = default_max_ranges);
/// Sorted, separate ranges that hold only bytes of the boxes. To keep to about `max_ranges`, boxes are left out.
std::vector<ByteRange> ranges_inside(std::span<const StridedBox> boxes, std::size_t max_ranges = default_max_ranges);

}  // namespace clpool
