#pragma once

#include "common/validation/block.hpp"
#include "proto/range_rules.h"

namespace clpool {

/// A range that a command names, with the rule that commands.proto gives it.
struct RangeUse {
  std::uint64_t buffer = 0;
  std::uint32_t access = 0;
  std::uint32_t usage = 0;
  bool crosses_network = false;
  Block block;

  bool writes() const { return (access & (wire::WRITE | wire::HOST_WRITE)) != 0; }
};

inline Block block_of(std::uint64_t offset, std::uint64_t length) { return {offset, length}; }
inline Block block_of(std::uint64_t offset, const wire::Region& region, const wire::Pitch& pitch) {
  return {offset, region.row_bytes(), region.rows(), region.slices(), pitch.row(), pitch.slice()};
}

/// Calls `use(RangeUse)` for each range in a command or argument.
void for_each_use(const auto& message, auto&& use) {
  wire::for_each_range(message, [&](std::uint64_t buffer, wire::Access access, wire::Usage usage, bool crosses_network,
                                    const auto&... extent) {
    use(RangeUse{buffer, static_cast<std::uint32_t>(access), static_cast<std::uint32_t>(usage), crosses_network,
                 block_of(extent...)});
  });
}

}  // namespace clpool
