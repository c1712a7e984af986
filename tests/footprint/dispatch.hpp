#pragma once

#include <deque>
#include <string>

#include "common/kernel/footprint/pieces.hpp"
#include "tests/support/kernel_rig.hpp"

namespace clpool::test {

/// A kernel with a grid and arguments. Each buffer has the length given, and is one of its own.
class Dispatch {
 public:
  Dispatch(const wire::Kernel& kernel, const GridShape& grid) : kernel(kernel), grid(grid) {}

  Dispatch& buffer(std::uint64_t length) {
    arguments.push_back({.buffer = arguments.size() + 1, .length = length});
    return *this;
  }
  Dispatch& value(const Bytes& value) {
    arguments.push_back({.value = values_.emplace_back(value.bytes)});
    return *this;
  }

  bool proved() const { return prove_bounds(kernel, grid, arguments).all; }
  bool needs_old_bytes(std::size_t parameter) const {
    return range_effects(kernel, grid, arguments).at(parameter).needs_old_bytes;
  }
  std::vector<ParameterFootprint> footprint(const GridPiece& piece) const {
    return piece_footprint(kernel, grid, piece, arguments);
  }

  const wire::Kernel& kernel;
  GridShape grid;
  std::vector<BoundArgument> arguments;

 private:
  std::deque<std::string> values_;
};

inline GridShape line_of(std::uint64_t items, std::uint64_t group) { return {1, {items, 1, 1}, {}, {group, 1, 1}}; }

inline GridShape plane_of(std::uint64_t width, std::uint64_t height, std::uint64_t side) {
  return {2, {width, height, 1}, {}, {side, side, 1}};
}

}  // namespace clpool::test
