#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "common/kernel/footprint.hpp"
#include "proto/commands.pb.h"
#include "proto/device.pb.h"
#include "worker/executor/faults.hpp"

namespace clpool {

/// Where a dispatch stands in the session.
struct DispatchPlace {
  std::uint64_t list = 0;
  std::uint32_t command = 0;
  std::optional<std::uint32_t> recorded;
  bool ends_batch = false;  ///< Nothing is waiting to follow it.
};

/// Turns a dispatch into launches of the rewritten kernel, as worker/launch_abi.hpp lays down.
class Launcher {
 public:
  Launcher(const cl::Context& context, const wire::Device& device, SharedArea& area, Timeline& timeline,
           Buffers& buffers, Programs& programs, Faults& faults)
      : device_(device),
        area_(area),
        timeline_(timeline),
        buffers_(buffers),
        programs_(programs),
        faults_(faults),
        samplers_(context) {}

  /// Starts the build that the dispatch needs, if it has not been started.
  void foresee(const wire::Dispatch& dispatch);
  /// Calls `meanwhile` now and then while it waits for a build.
  void launch(const wire::Dispatch& dispatch, const DispatchPlace& place, wire::Outcome& outcome,
              const std::function<void()>& meanwhile);
  /// Whether a kernel that prints has been launched since the last call.
  bool may_have_printed() { return std::exchange(may_have_printed_, false); }

 private:
  struct Plan;
  struct Prepared;

  Plan plan(const wire::Dispatch& dispatch);
  Proof prove(KernelState& state, const wire::Kernel& description, const GridShape& grid, const GridPiece& piece);
  void await_build(Build& build, wire::Outcome& outcome, const std::function<void()>& meanwhile);
  /// All but the last, which differs from launch to launch. Gives the index of that one.
  int set_arguments(cl::Kernel& kernel, const wire::Dispatch& dispatch, const wire::Kernel& description, cl_mem fault);
  void set_image(cl::Kernel& kernel, int index, const wire::Argument& argument);
  void set_sampler(cl::Kernel& kernel, int index, std::uint32_t flags);
  cl::Buffer buffer_of_arguments(const Prepared& prepared) const;
  void enqueue(const Prepared& prepared, const Size3& first_group, const Size3& groups);
  /// For more groups than one launch may have. The launches share the dispatch's deadline.
  void enqueue_in_parts(const Prepared& prepared, const Size3& counts, const Size3& limit, const Watched& watched);

  const wire::Device& device_;
  SharedArea& area_;
  Timeline& timeline_;
  Buffers& buffers_;
  Programs& programs_;
  Faults& faults_;
  Samplers samplers_;
  bool may_have_printed_ = false;

  // Of the dispatch in hand; members only to keep their memory.
  std::vector<BoundArgument> bound_;
  std::string proof_key_;
  std::vector<std::uint64_t> hidden_;
  std::vector<DeviceBuffer> borrowed_;  ///< Copies of its constant ranges.
  std::vector<cl::Memory> views_;       ///< Its images, of which some exist only for it.
};

}  // namespace clpool
