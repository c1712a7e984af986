#pragma once

#include <optional>

#include "common/kernel/footprint.hpp"
#include "common/kernel/footprint/boxes.hpp"

namespace clpool {

/// What some items do through one parameter, in bytes from the start of the range that it is bound to.
struct ParameterFootprint {
  std::vector<StridedBox> may_read;
  std::vector<StridedBox> may_write;
  std::vector<StridedBox> must_write;  ///< If the dispatch succeeds.
};

/// One for each parameter. Where nothing is known, the may sets are the whole range and the must set is empty.
std::vector<ParameterFootprint> piece_footprint(const wire::Kernel& kernel, const GridShape& grid,
                                                const GridPiece& piece, std::span<const BoundArgument> arguments);

/// One piece may write, through the parameter `writer`, bytes that another touches through the parameter `other`.
struct PieceConflict {
  std::size_t writer;
  std::size_t other;
};

/// `find_conflict` takes a piece to touch the `ranges_around` its may sets, with this many shared among the pieces.
inline constexpr std::size_t max_ranges_of_a_parameter = 1 << 18;

/// None if the pieces can run on separate copies of the buffers; so then can any unions of them.
std::optional<PieceConflict> find_conflict(const wire::Kernel& kernel, const GridShape& grid,
                                           std::span<const GridPiece> pieces, std::span<const BoundArgument> arguments);

}  // namespace clpool
