#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

namespace clpool {

/// A TOML value that is an integer, or a float such as 1e6 that equals one.
std::optional<std::int64_t> whole_number(const auto& node) {
  // toml++ casts a float before it looks at its size.
  if (!node.is_number() || std::abs(node.value_or(0.0)) >= 0x1p63) return {};
  return node.template value<std::int64_t>();
}

}  // namespace clpool
