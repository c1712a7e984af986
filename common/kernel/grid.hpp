#pragma once

#include <array>
#include <cstdint>

namespace clpool {
namespace wire {
class Device;
class Kernel;
}  // namespace wire

using Size3 = std::array<std::uint64_t, 3>;

/// A dispatch's grid with all three dimensions filled in.
struct GridShape {
  std::uint32_t dimensions = 1;
  Size3 size{1, 1, 1};
  Size3 offset{0, 0, 0};
  Size3 group{0, 0, 0};  ///< Zeros where the worker has yet to choose.

  bool operator==(const GridShape&) const = default;
};

/// A group size for a dispatch that names none. It divides the grid if the kernel could tell the difference.
Size3 choose_group(const GridShape& grid, const wire::Kernel& kernel, const wire::Device& device);

}  // namespace clpool
