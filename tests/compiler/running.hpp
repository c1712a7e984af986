#pragma once

#include <fmt/core.h>

#include <clpool/error.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/kernel_rig.hpp"

namespace clpool::test {

using Ints = std::vector<int>;
using Floats = std::vector<float>;

inline const GridShape one_item;

inline GridShape line_of(std::uint64_t items, std::uint64_t group) {
  return {.size = {items, 1, 1}, .group = {group, 1, 1}};
}

/// Such as "line 3 reads x[7] of 4", or "none".
inline std::string fault_of(const BuiltProgram& program, const RunResult& result) {
  if (!result.fault) return "none";
  const FaultRecord& fault = *result.fault;
  return fmt::format("line {} {} {}[{}] of {}", program.compiled().sites(static_cast<int>(fault.site)).line(),
                     fault.is_write != 0 ? "writes" : "reads",
                     program.compiled().objects(static_cast<int>(fault.object)), fault.index, fault.size);
}

}  // namespace clpool::test
