#pragma once

#include <array>
#include <cstdint>

namespace clpool {

using Size3 = std::array<std::uint64_t, 3>;

/// A dispatch's grid with all three dimensions filled in.
struct GridShape {
  std::uint32_t dimensions = 1;
  Size3 size{1, 1, 1};
  Size3 offset{0, 0, 0};
  Size3 group{0, 0, 0};  ///< Zeros where the worker has yet to choose.

  bool operator==(const GridShape&) const = default;
};

}  // namespace clpool
