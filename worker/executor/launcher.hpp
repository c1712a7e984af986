#pragma once

#include <optional>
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
  Launcher(const wire::Device& device, SharedArea& area, Timeline& timeline, Buffers& buffers, Programs& programs,
           Faults& faults)
      : device_(device), area_(area), timeline_(timeline), buffers_(buffers), programs_(programs), faults_(faults) {}

  /// Returns the kernel's description.
  const wire::Kernel& launch(const wire::Dispatch& dispatch, const DispatchPlace& place, wire::Outcome& outcome);

 private:
  void set_arguments(cl::Kernel& kernel, const wire::Kernel& description);
  void enqueue_piece(cl::Kernel& kernel, const wire::Kernel& description, const GridShape& grid, const GridPiece& piece,
                     const Size3& first_group, const Size3& groups, std::uint64_t tag);

  const wire::Device& device_;
  SharedArea& area_;
  Timeline& timeline_;
  Buffers& buffers_;
  Programs& programs_;
  Faults& faults_;

  // Of the dispatch in hand; members only to keep their memory.
  std::vector<BoundArgument> bound_;
  std::vector<std::uint64_t> hidden_;
  std::vector<DeviceBuffer> borrowed_;
};

}  // namespace clpool
