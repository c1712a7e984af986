#pragma once

#include <optional>

#include "common/validation/block.hpp"
#include "common/validation/image_rules.hpp"
#include "proto/range_rules.h"

namespace clpool {

/// A range that a command names, with the rule that commands.proto gives it.
struct RangeUse {
  std::uint64_t buffer = 0;
  std::uint32_t access = 0;
  std::uint32_t usage = 0;
  bool crosses_network = false;
  Block block;
  std::optional<PixelBox>
      box;  ///< If it names pixels. `block` is then empty, until `place_in` has been told the image.

  void place_in(const ImageSpec& image) {
    if (box) block = block_in(image, *box);
  }

  bool writes() const { return (access & (wire::WRITE | wire::HOST_WRITE)) != 0; }
};

inline Block block_of(std::uint64_t offset, std::uint64_t length) { return {offset, length}; }
inline Block block_of(std::uint64_t offset, const wire::Region& region, const wire::Pitch& pitch) {
  return {offset, region.row_bytes(), region.rows(), region.slices(), pitch.row(), pitch.slice()};
}

inline void set_extent(RangeUse& use, std::uint64_t offset, const auto&... extent) {
  use.block = block_of(offset, extent...);
}
inline void set_extent(RangeUse& use, const wire::Pixels& origin, const wire::Pixels& region, std::uint32_t element) {
  use.box = PixelBox{from_wire(origin), from_wire(region), element};
}

/// Calls `use(RangeUse)` for each range in a command or argument.
void for_each_use(const auto& message, auto&& use) {
  wire::for_each_range(message, [&](std::uint64_t buffer, wire::Access access, wire::Usage usage, bool crosses_network,
                                    const auto&... extent) {
    RangeUse range{buffer, static_cast<std::uint32_t>(access), static_cast<std::uint32_t>(usage), crosses_network};
    set_extent(range, extent...);
    use(range);
  });
}

}  // namespace clpool
