#include "common/kernel/footprint.hpp"

#include "proto/kernel.pb.h"

namespace clpool {

bool proved_in_bounds(const wire::Kernel& /*kernel*/, const GridShape& /*grid*/,
                      std::span<const BoundArgument> /*arguments*/) {
  return false;
}

std::vector<RangeEffect> range_effects(const wire::Kernel& kernel, const GridShape& /*grid*/,
                                       std::span<const BoundArgument> /*arguments*/) {
  std::vector<RangeEffect> effects;
  for (const auto& parameter : kernel.parameters()) effects.push_back({true, parameter.may_write()});
  return effects;
}

}  // namespace clpool
