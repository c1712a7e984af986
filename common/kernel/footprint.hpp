#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/kernel/footprint/boxes.hpp"
#include "common/kernel/grid.hpp"

namespace clpool {
namespace wire {
class Kernel;
}

/// One argument of a dispatch, as far as the footprint depends on it.
struct BoundArgument {
  std::string_view value;             ///< The bytes of a value.
  std::uint64_t buffer = 0;           ///< Equal ids are one buffer. 0 for a value, local memory or null.
  std::uint64_t offset = 0;           ///< In bytes.
  std::uint64_t length = 0;           ///< Bytes of the range, or of local memory.
  std::optional<ByteRange> resident;  ///< The part of the range that is on the device, if not all is.
};

/// A box of a grid's items, counted from the grid's offset. It is not empty.
struct GridPiece {
  Size3 begin{0, 0, 0};
  Size3 end{1, 1, 1};
};

/// What a dispatch does to the range that one parameter is bound to.
struct RangeEffect {
  bool needs_old_bytes = true;  ///< False if the dispatch writes every byte and, aliases included, reads none.
  bool may_write = true;
};

/// Which accesses of a dispatch can be neither out of bounds nor misaligned, and so may run without checks.
struct Proof {
  bool all = false;
  std::vector<std::uint64_t> spared;  ///< Otherwise, a bit for each of the program's checks. The last word is not 0.

  bool spares(std::uint32_t check) const;
  /// Whether a kernel that was built for `other` is safe for this dispatch too.
  bool implies(const Proof& other) const;
  bool operator==(const Proof&) const = default;
};

/// For a piece, an access to what is not resident is out of bounds too.
Proof prove_bounds(const wire::Kernel& kernel, const GridShape& grid, const GridPiece& piece,
                   std::span<const BoundArgument> arguments);
Proof prove_bounds(const wire::Kernel& kernel, const GridShape& grid, std::span<const BoundArgument> arguments);

/// A guess before any dispatch: all holds but what depends on values from memory.
Proof likely_proof(const wire::Kernel& kernel);

/// Sets `key` to all that the proof depends on, for a cache of one kernel's proofs.
void proof_inputs(const wire::Kernel& kernel, const GridShape& grid, const GridPiece& piece,
                  std::span<const BoundArgument> arguments, std::string& key);

/// Why the dispatch runs with checks, for people. Empty if it needs none.
std::string why_checked(const wire::Kernel& kernel, const GridShape& grid, const GridPiece& piece,
                        std::span<const BoundArgument> arguments);

/// One for each parameter.
std::vector<RangeEffect> range_effects(const wire::Kernel& kernel, const GridShape& grid,
                                       std::span<const BoundArgument> arguments);

}  // namespace clpool
