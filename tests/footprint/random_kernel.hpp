#pragma once

// Random kernels, each as OpenCL C and as C++ that does the same, and so tells what it really touches.

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "common/kernel/footprint.hpp"

namespace clpool::test {

using Integer = __int128;

/// Every kernel's parameters, in order.
enum RandomParameter { random_in, random_out, random_n, random_m, random_w };
inline constexpr Integer random_array_bytes = 64 * 4;

struct RandomScalars {
  std::int32_t n;
  std::uint32_t m;
  std::int64_t w;
};

/// Four bytes, at a byte offset into `in`, `out` or the private array.
struct RealAccess {
  enum Target { in, out, array } target;
  Integer offset;
};

struct RealRun {
  std::vector<RealAccess> accesses;
  bool finished = true;  ///< False if a loop took too long. The accesses until then are still real.
};

struct ItemState;

class RandomKernel {
 public:
  RandomKernel(std::mt19937_64& random, const std::string& name);

  const std::string& text() const { return text_; }
  /// Each element of `in` is taken to be `loaded`, and what lies outside `in_bytes` to be zero.
  RealRun run(const GridShape& grid, const GridPiece& piece, const RandomScalars& scalars, std::int32_t loaded,
              Integer in_bytes) const;

 private:
  std::string text_;
  std::function<void(ItemState&)> body_;
};

}  // namespace clpool::test
