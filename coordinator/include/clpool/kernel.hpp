#pragma once

#include <chrono>
#include <clpool/arguments.hpp>
#include <clpool/types.hpp>
#include <concepts>
#include <memory>
#include <string>
#include <vector>

namespace clpool {
namespace client {
struct KernelState;
}

/// Up to three sizes, in OpenCL's order.
struct Sizes {
  Sizes() = default;
  template <std::integral... T>
    requires(sizeof...(T) >= 1 && sizeof...(T) <= 3)
  Sizes(T... sizes) : dimensions(sizeof...(T)), values{static_cast<std::uint64_t>(sizes)...} {}
  /// Throws `bad_grid` for more than three.
  explicit Sizes(std::span<const std::uint64_t> sizes);

  std::uint32_t dimensions = 0;
  std::array<std::uint64_t, 3> values{};
};

/// The items that a dispatch runs: `{n}`, or `{.global = {w, h}, .local = {16, 16}}`.
struct Grid {
  Sizes global;
  Sizes local{};  ///< The worker chooses if empty.
  Sizes offset{};
  /// Runs only this box of the items, counted from the offset. They still see the whole grid's ids and sizes.
  Sizes piece_begin{};
  Sizes piece_end{};
};

enum class OutOfBounds {
  fail,  ///< The list fails.
  zero,  ///< A load gives zero and a store does nothing. The list succeeds, and its report has a warning.
};

struct DispatchOptions {
  /// Time on the device, queueing aside. The worker's owner may cap it.
  std::chrono::milliseconds timeout = std::chrono::seconds(600);
  OutOfBounds out_of_bounds = OutOfBounds::fail;
  bool strict_floats = false;
};

/// What a dispatch does to the range that one parameter is bound to.
struct Effect {
  bool needs_old_bytes = true;  ///< False if every byte is written and none is read, so that an upload can be spared.
  bool may_write = true;
};

struct KernelLimits {
  std::uint64_t max_group_items = 0;
  std::uint64_t group_multiple = 0;
  std::uint64_t private_memory = 0;
};

/// An allowed kernel, built in one session and pinned to one digest.
class Kernel {
 public:
  explicit Kernel(std::shared_ptr<const client::KernelState> state) : state_(std::move(state)) {}

  const Signature& signature() const;
  KernelLimits limits() const;
  /// One for each parameter.
  std::vector<Effect> effects(const Grid& grid, const Arguments& arguments) const;

  const std::shared_ptr<const client::KernelState>& state() const { return state_; }

 private:
  std::shared_ptr<const client::KernelState> state_;
};

struct Program {
  std::string digest;
  std::vector<Kernel> kernels;
  std::string log;  ///< The compiler's warnings.
};

}  // namespace clpool
