#include "worker/executor/launcher.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/base/fail.hpp"
#include "common/kernel/obstacle.hpp"
#include "common/validation/block.hpp"
#include "common/validation/dispatch_rules.hpp"
#include "worker/sandbox/driver_cache.hpp"

namespace clpool {
namespace {

constexpr std::size_t header_words = sizeof(LaunchHeader) / sizeof(std::uint64_t);
/// A kernel with no loop over this many items soon ends, so it can share a mark and a deadline with its neighbours.
constexpr std::uint64_t max_brief_items = 1U << 24U;
constexpr std::size_t max_remembered_proofs = 64;

std::uint64_t volume(const Size3& sizes) { return sizes[0] * sizes[1] * sizes[2]; }

Size3 group_counts(const GridShape& grid, const GridPiece& piece) {
  Size3 counts{};
  for (std::size_t d = 0; d < 3; ++d) counts[d] = (piece.end[d] - piece.begin[d] - 1) / grid.group[d] + 1;
  return counts;
}

/// The most groups that one launch may have. Drivers count groups in 16 bits beyond the first dimension, and some count
/// items in 32.
Size3 launch_limit(const GridShape& grid, const Size3& counts) {
  std::uint64_t left = (std::uint64_t{1} << 31U) / volume(grid.group);
  Size3 limit{};
  for (std::size_t d = 0; d < 3; ++d) {
    limit[d] = std::min({counts[d], left, d == 0 ? left : std::uint64_t{65535}});
    left /= limit[d];
  }
  return limit;
}

/// Whether a `restrict` parameter shares bytes with another parameter, and the kernel may write through either.
bool may_break_restrict(const wire::Dispatch& dispatch, const wire::Kernel& kernel) {
  for (int i = 0; i < dispatch.arguments_size(); ++i) {
    const wire::Argument& one = dispatch.arguments(i);
    if (!kernel.parameters(i).is_restrict() || one.kind() != wire::Argument::RANGE) continue;
    for (int j = 0; j < dispatch.arguments_size(); ++j) {
      const wire::Argument& other = dispatch.arguments(j);
      if (j == i || other.kind() != wire::Argument::RANGE || other.buffer() != one.buffer()) continue;
      if ((kernel.parameters(i).may_write() || kernel.parameters(j).may_write()) &&
          overlap(Block{one.offset(), one.length()}, Block{other.offset(), other.length()}))
        return true;
    }
  }
  return false;
}

void set_argument(cl::Kernel& kernel, int index, std::size_t size, const void* value) {
  check(clSetKernelArg(kernel(), static_cast<cl_uint>(index), size, value), "setting an argument");
}

/// The validator cannot refuse such a group, as a driver may run larger ones than it promises for a kernel.
void blame_group_if_too_large(cl_int status, const cl::Kernel& kernel, const wire::Kernel& description,
                              const GridShape& grid) {
  if (description.item_loops() || (status != CL_INVALID_WORK_GROUP_SIZE && status != CL_OUT_OF_RESOURCES)) return;
  const std::size_t promised = kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(cl::Device());
  if (volume(grid.group) <= promised) return;
  fail(ErrorKind::bad_group,
       "a group of {} items is over the limit of {} that the device's driver gives for {}; name a smaller group, or "
       "none",
       volume(grid.group), promised, description.name());
}

}  // namespace

/// A dispatch whose build is started.
struct Launcher::Plan {
  std::shared_ptr<BuiltProgram> program;
  const wire::Kernel& description;
  GridShape grid;
  GridPiece piece;
  std::shared_ptr<Build> build;
};

/// A dispatch whose kernel is built and has its arguments.
struct Launcher::Prepared {
  cl::Kernel& kernel;
  const wire::Kernel& description;
  const GridShape& grid;
  const GridPiece& piece;
  std::uint64_t tag;
  std::uint32_t record;
  int launch_parameter;
};

// Applications repeat a few dispatches, and a long kernel's proof takes longer than its launch.
Proof Launcher::prove(KernelState& state, const wire::Kernel& description, const GridShape& grid,
                      const GridPiece& piece) {
  if (description.always_checked()) return {};
  proof_inputs(description, grid, piece, bound_, proof_key_);
  if (const auto found = state.proofs.find(proof_key_); found != state.proofs.end()) return found->second;
  if (state.proofs.size() == max_remembered_proofs) state.proofs.clear();
  return state.proofs[proof_key_] = prove_bounds(description, grid, piece, bound_);
}

Launcher::Plan Launcher::plan(const wire::Dispatch& dispatch) {
  auto program = programs_.find(dispatch.program());
  if (!program) fail(ErrorKind::bad_handle, "program {} has been dropped", dispatch.program());
  const wire::Kernel& description = program->compiled().kernels(static_cast<int>(dispatch.kernel()));
  GridShape grid = grid_of(dispatch, description);
  if (grid.group == Size3{}) grid.group = choose_group(grid, description, device_);
  const GridPiece piece = piece_of(dispatch, grid);
  bind_arguments(dispatch, bound_);

  const auto is_window = [](const BoundArgument& argument) { return argument.resident.has_value(); };
  const auto has_offset = [&](const BoundArgument& argument) { return argument.offset != 0 || is_window(argument); };
  Variant variant{.proof = prove(program->state(dispatch.kernel()), description, grid, piece),
                  .strict = dispatch.strict_floats(),
                  // Offsets cost a CPU nothing, and another build would cost it seconds.
                  .no_offsets = device_.kind() == wire::Device::GPU && std::ranges::none_of(bound_, has_offset),
                  .windows = std::ranges::any_of(bound_, is_window),
                  .aliased = may_break_restrict(dispatch, description)};
  auto build = program->build(dispatch.kernel(), std::move(variant));
  return {std::move(program), description, grid, piece, std::move(build)};
}

void Launcher::foresee(const wire::Dispatch& dispatch) {
  if (programs_.find(dispatch.program())) plan(dispatch);
}

void Launcher::await_build(Build& build, wire::Outcome& outcome, const std::function<void()>& meanwhile) {
  using namespace std::chrono_literals;
  if (build.future.wait_for(0ms) != std::future_status::ready) {
    const auto began = Clock::now();
    meanwhile();
    // Nothing is retired while the driver builds.
    timeline_.drain();
    while (build.future.wait_for(2ms) != std::future_status::ready) meanwhile();
    outcome.set_build_wait_ns(outcome.build_wait_ns() + static_cast<std::uint64_t>((Clock::now() - began) / 1ns));
  }
  try {
    build.kernel = build.future.get();
  } catch (const Error&) {
    if (driver_cache_is_full()) give_up(area_, full_disk_message);
    throw;
  }
}

void Launcher::set_image(cl::Kernel& kernel, int index, const wire::Argument& argument) {
  const DeviceBuffer& buffer = buffers_.at(argument.buffer());
  const ImageSpec image = buffer.image ? buffer.image : image_on_buffer(argument);
  const Buffers::View view =
      buffer.image ? Buffers::View{buffer.memory} : buffers_.image_over(buffer, argument.offset(), image);
  set_argument(kernel, index, sizeof(cl_mem), &views_.emplace_back(view.image)());
  const ImageWindow window{image.size[0],
                           image.size[1],
                           static_cast<std::uint32_t>(image.size[2]),
                           view.first,
                           std::to_underlying(image.format.type),
                           std::to_underlying(image.format.order)};
  hidden_.append_range(std::bit_cast<std::array<std::uint64_t, 4>>(window));
}

void Launcher::set_sampler(cl::Kernel& kernel, int index, std::uint32_t flags) {
  cl_sampler sampler = samplers_.get(Sampler::from_flags(flags));
  set_argument(kernel, index, sizeof(cl_sampler), &sampler);
  hidden_.insert(hidden_.end(), {flags, 0, 0, 0});
}

int Launcher::set_arguments(cl::Kernel& kernel, const wire::Dispatch& dispatch, const wire::Kernel& description,
                            cl_mem fault) {
  // Those of the dispatch before, which may have failed halfway.
  for (auto& buffer : std::exchange(borrowed_, {})) buffers_.give_back(std::move(buffer));
  views_.clear();
  hidden_.resize(header_words);
  int next = 0;
  for (int i = 0; i < description.parameters_size(); ++i) {
    const auto space = description.parameters(i).space();
    const BoundArgument& argument = bound_[static_cast<std::size_t>(i)];
    if (description.parameters(i).image() != wire::NOT_IMAGE) {
      set_image(kernel, next++, dispatch.arguments(i));
      continue;
    }
    if (description.parameters(i).is_sampler()) {
      set_sampler(kernel, next++, sampler_flags(argument.value));
      continue;
    }
    if (space == wire::Parameter::VALUE) {
      if (!description.arguments_in_buffer())
        set_argument(kernel, next++, argument.value.size(), argument.value.data());
      continue;
    }
    std::uint64_t offset = argument.offset;
    const DeviceBuffer* buffer = argument.buffer != 0 ? &buffers_.at(argument.buffer) : nullptr;
    if (buffer != nullptr && space == wire::Parameter::CONSTANT && buffer->size > device_.constant_memory()) {
      // The range fits in constant memory, but the driver would look at the whole buffer.
      borrowed_.push_back(buffers_.take(argument.length));
      buffers_.copy(*buffer, Block{std::exchange(offset, 0), argument.length}, borrowed_.back(),
                    Block{0, argument.length});
      buffer = &borrowed_.back();
    }
    cl_mem memory = buffer != nullptr ? buffer->memory() : nullptr;
    if (space == wire::Parameter::LOCAL) {
      set_argument(kernel, next++, argument.length, nullptr);
    } else {
      set_argument(kernel, next++, sizeof(cl_mem), &memory);
    }
    const auto resident = argument.resident.value_or(ByteRange{0, argument.length});
    hidden_.insert(hidden_.end(), {offset, argument.length, resident.begin, resident.end});
  }
  set_argument(kernel, next++, sizeof(cl_mem), &fault);
  return next;
}

cl::Buffer Launcher::buffer_of_arguments(const Prepared& prepared) const {
  std::string bytes(reinterpret_cast<const char*>(hidden_.data()), hidden_.size() * sizeof(std::uint64_t));
  for (int i = 0; i < prepared.description.parameters_size(); ++i) {
    if (has_window(prepared.description.parameters(i))) continue;
    bytes.resize((bytes.size() + value_alignment - 1) / value_alignment * value_alignment);
    bytes += bound_[static_cast<std::size_t>(i)].value;
  }
  cl_int status = CL_SUCCESS;
  cl::Buffer buffer(prepared.kernel.getInfo<CL_KERNEL_CONTEXT>(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.size(),
                    bytes.data(), &status);
  check(status, "making a buffer for the kernel's arguments");
  return buffer;
}

void Launcher::enqueue(const Prepared& prepared, const Size3& first_group, const Size3& groups) {
  const GridShape& grid = prepared.grid;
  const GridPiece& piece = prepared.piece;
  LaunchHeader header{.global_size = grid.size,
                      .global_offset = grid.offset,
                      .group_count = group_counts(grid, {{}, grid.size}),
                      .group_size = grid.group,
                      .dispatch = prepared.tag,
                      .record = prepared.record};
  std::array<std::size_t, 3> global{};
  std::array<std::size_t, 3> local{};
  for (std::size_t d = 0; d < 3; ++d) {
    const std::uint64_t skipped = piece.begin[d] + first_group[d] * grid.group[d];
    header.first_group[d] = skipped == 0 ? 0 : skipped / grid.group[d];
    local[d] = prepared.description.item_loops() ? 1 : grid.group[d];
    global[d] = groups[d] * local[d];
    header.first_id[d] = grid.offset[d] + skipped;
    header.items[d] = std::min(groups[d] * grid.group[d], piece.end[d] - skipped);
    if (header.items[d] != groups[d] * grid.group[d]) header.ragged = 1;
  }
  std::memcpy(hidden_.data(), &header, sizeof header);
  // The driver keeps it until the launch is done.
  const cl::Buffer arguments =
      prepared.description.arguments_in_buffer() ? buffer_of_arguments(prepared) : cl::Buffer();
  if (arguments() != nullptr) {
    set_argument(prepared.kernel, prepared.launch_parameter, sizeof(cl_mem), &arguments());
  } else {
    set_argument(prepared.kernel, prepared.launch_parameter, hidden_.size() * sizeof(std::uint64_t), hidden_.data());
  }
  const cl_uint dimensions = std::max(grid.dimensions, local[2] > 1 ? 3U : local[1] > 1 ? 2U : 1U);
  timeline_.issue("launching the kernel", [&](cl_command_queue queue, cl_event* event) {
    const cl_int status = clEnqueueNDRangeKernel(queue, prepared.kernel(), dimensions, nullptr, global.data(),
                                                 local.data(), 0, nullptr, event);
    if (status != CL_SUCCESS) blame_group_if_too_large(status, prepared.kernel, prepared.description, grid);
    return status;
  });
}

void Launcher::enqueue_in_parts(const Prepared& prepared, const Size3& counts, const Size3& limit,
                                const Watched& watched) {
  timeline_.drain();
  const auto deadline = Clock::now() + std::chrono::milliseconds(watched.timeout_ms);
  for (Size3 first{}; first[2] < counts[2];) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) {
      fail(ErrorKind::timeout, "{} ran past its deadline of {} s", prepared.description.name(),
           static_cast<double>(watched.timeout_ms) / 1000);
    }
    Size3 groups{};
    for (std::size_t d = 0; d < 3; ++d) groups[d] = std::min(limit[d], counts[d] - first[d]);
    enqueue(prepared, first, groups);
    timeline_.watch(watched, static_cast<std::uint64_t>(left));
    timeline_.drain();
    for (std::size_t d = 0; (first[d] += limit[d]) >= counts[d] && d < 2; ++d) first[d] = 0;
  }
}

void Launcher::launch(const wire::Dispatch& dispatch, const DispatchPlace& place, wire::Outcome& outcome,
                      const std::function<void()>& meanwhile) {
  const Plan planned = plan(dispatch);
  const auto& [program, description, grid, piece, shared_build] = planned;
  Build& build = *shared_build;
  const bool open_ended = description.may_loop() || volume(grid.size) > max_brief_items;
  const std::shared_ptr<bool>& brief = program->state(dispatch.kernel()).brief;
  if (build.kernel() == nullptr) {
    await_build(build, outcome, meanwhile);
    bind_arguments(dispatch, bound_);
  }
  Faults::Record fault;
  if (description.always_checked() || (!build.variant.proof.all && !description.unchecked()) ||
      uses_images(description)) {
    fault = faults_.record_for({.outcome = &outcome,
                                .program = program,
                                .kernel = dispatch.kernel(),
                                .fails = dispatch.out_of_bounds() == wire::Dispatch::FAIL,
                                .windows = build.variant.windows});
  }
  const int launch_parameter = set_arguments(build.kernel, dispatch, description, fault.buffer);
  may_have_printed_ |= description.prints();

  const Prepared prepared{build.kernel, description,     grid, piece, dispatch_tag(place.command, place.recorded),
                          fault.index,  launch_parameter};
  const Watched watched{place.list, place.command, dispatch.program(), dispatch.kernel(),
                        std::min(dispatch.timeout_ms(), area_.max_timeout_ms.load())};
  const Size3 counts = group_counts(grid, piece);
  if (const Size3 limit = launch_limit(grid, counts); limit != counts)
    return enqueue_in_parts(prepared, counts, limit, watched);

  if (open_ended) timeline_.mark();
  if (open_ended || (place.ends_batch && !faults_.any_lent())) timeline_.expect_mark();
  enqueue(prepared, {}, counts);
  timeline_.watch(watched, watched.timeout_ms);
  if (open_ended) timeline_.mark_open_ended(brief);
}

}  // namespace clpool
