#include "common/kernel/footprint.hpp"

#include <algorithm>

#include "common/kernel/footprint/pieces.hpp"
#include "proto/kernel.pb.h"

namespace clpool {
namespace {

bool is_wholly_written(const ParameterFootprint& footprint, const BoundArgument& argument) {
  if (footprint.must_write.empty()) return false;
  const auto ranges = ranges_inside(footprint.must_write);
  return ranges.size() == 1 && ranges.front() == ByteRange{0, argument.length};
}

bool may_read_range(const ParameterFootprint& footprint, const BoundArgument& reader, const BoundArgument& range) {
  return reader.buffer == range.buffer && std::ranges::any_of(footprint.may_read, [&](const StridedBox& box) {
           return reader.offset + box.clip.begin < range.offset + range.length &&
                  range.offset < reader.offset + box.clip.end;
         });
}

}  // namespace

std::vector<RangeEffect> range_effects(const wire::Kernel& kernel, const GridShape& grid,
                                       std::span<const BoundArgument> arguments) {
  std::vector<RangeEffect> effects;
  effects.reserve(arguments.size());
  for (const auto& parameter : kernel.parameters()) effects.push_back({true, parameter.may_write()});
  if (arguments.size() != effects.size()) return effects;

  const auto footprints = piece_footprint(kernel, grid, {{}, grid.size}, arguments);
  for (std::size_t i = 0; i < effects.size(); ++i) {
    bool needed = !is_wholly_written(footprints[i], arguments[i]);
    for (std::size_t reader = 0; !needed && reader < effects.size(); ++reader) {
      needed = may_read_range(footprints[reader], arguments[reader], arguments[i]);
    }
    effects[i].needs_old_bytes = needed;
  }
  return effects;
}

}  // namespace clpool
