#include <ranges>

#include "coordinator/icd/programs/kernel.hpp"
#include "coordinator/icd/scheduling/queue.hpp"

namespace clpool::icd {
namespace {

/// OpenCL has no deadline, so only the owner's applies.
constexpr DispatchOptions launch_options{.timeout = std::chrono::hours(24 * 365), .out_of_bounds = OutOfBounds::zero};

Sizes sizes_of(const std::size_t* values, cl_uint dimensions) {
  Sizes sizes;
  sizes.dimensions = values != nullptr ? dimensions : 0;
  std::copy_n(values, sizes.dimensions, sizes.values.begin());
  return sizes;
}

/// The library has other rules or one error for these: it runs ragged groups, which OpenCL 1.2 refuses.
void require_opencl_grid(const Grid& grid, const Device& device) {
  for (std::uint32_t d = 0; d < grid.global.dimensions; ++d) {
    const std::uint64_t size = grid.global.values[d];
    require(size + grid.offset.values[d] >= size, CL_INVALID_GLOBAL_OFFSET);
    if (grid.local.dimensions == 0) continue;
    const std::uint64_t group = grid.local.values[d];
    require(group > 0 && size % group == 0 && group <= device.max_group_items, CL_INVALID_WORK_GROUP_SIZE);
    require(group <= device.max_group_size[d], CL_INVALID_WORK_ITEM_SIZE);
  }
}

}  // namespace

void launch_kernel(cl_command_queue queue_handle, cl_kernel kernel_handle, cl_uint dimensions,
                   const std::size_t* offset, const std::size_t* global, const std::size_t* local, cl_uint count,
                   const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(queue_handle);
  KernelObject& object = KernelObject::from(kernel_handle);
  require(object.program->context == queue.context, CL_INVALID_CONTEXT);
  Kernel kernel = object.on(queue.first_stream);
  require(dimensions >= 1 && dimensions <= 3, CL_INVALID_WORK_DIMENSION);

  std::vector<Use> uses;
  std::vector<std::size_t> positions;
  uses.reserve(object.slots.size());
  positions.reserve(object.slots.size());
  for (std::size_t i = 0; i < object.slots.size(); ++i) {
    const auto& [is_set, memory] = object.slots[i];
    require(is_set && !(memory && memory->expired()), CL_INVALID_KERNEL_ARGS);
    if (!memory) continue;
    positions.push_back(i);
    uses.push_back({memory->lock(), kernel.signature().parameters[i].may_write ? Use::writes : Use::reads});
  }

  const Grid grid{sizes_of(global, dimensions), sizes_of(local, dimensions), sizes_of(offset, dimensions)};
  const std::span sizes(grid.global.values.data(), dimensions);
  Command command{CL_COMMAND_NDRANGE_KERNEL, {count, waits, made}};
  if (std::ranges::count(sizes, 0U) > 0) return queue.enqueue(command);
  require_opencl_grid(grid, queue.first_stream.device.description);
  command.uses = uses;
  command.kernel = &kernel;
  Arguments arguments = object.values;
  // Another thread may release it while this one waits.
  const auto kept = object.shared_from_this();
  queue.place(command);
  if (command.stream != &queue.first_stream) kernel = object.on_sibling(*command.stream, kernel);
  for (const auto [position, use] : std::views::zip(positions, uses))
    arguments.set(position, use.memory->shape ? Value(use.image()) : Value(use.bytes()));
  command.weight = 1;
  for (const std::uint64_t size : sizes) command.weight *= size;
  queue.enqueue(command, [kernel, grid, arguments = std::move(arguments)](List& list, Uses) {
    list.dispatch(kernel, grid, arguments, launch_options);
  });
}

}  // namespace clpool::icd
