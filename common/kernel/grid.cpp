#include "common/kernel/grid.hpp"

#include <algorithm>
#include <bit>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clpool {

Size3 choose_group(const GridShape& grid, const wire::Kernel& kernel, const wire::Device& device) {
  const bool cpu = device.kind() == wire::Device::CPU;
  const bool any_cut_will_do = !kernel.sees_groups() && !kernel.needs_whole_groups();
  std::uint64_t left =
      std::min<std::uint64_t>(cpu && any_cut_will_do && !kernel.may_loop() ? 1024 : 256, device.max_group_items());
  if (kernel.max_group_items() > 0) left = std::min(left, kernel.max_group_items());

  Size3 group{1, 1, 1};
  for (std::uint32_t d = 0; d < grid.dimensions; ++d) {
    // A GPU caches neighbours in every direction, so tiles suit it. A CPU wants long rows.
    // Items that work together do so best in a square.
    const std::uint64_t tile_width = kernel.needs_whole_groups() ? 16 : cpu ? left : 64;
    const bool tile = d == 0 && grid.size[1] * grid.size[2] >= 4;
    std::uint64_t size = std::min({tile ? tile_width : left, left, device.max_group_size(static_cast<int>(d))});
    if (any_cut_will_do) {
      // Few distinct sizes, as a CPU driver compiles the kernel anew for each.
      size = std::min(std::bit_floor(size), std::bit_ceil(grid.size[d]));
    } else {
      while (grid.size[d] % size != 0) --size;
    }
    group[d] = size;
    left /= size;
  }
  return group;
}

}  // namespace clpool
