#include "worker/executor/launcher.hpp"

#include <algorithm>
#include <cstring>

#include "common/base/fail.hpp"
#include "common/validation/dispatch_rules.hpp"

namespace clpool {
namespace {

constexpr std::size_t header_words = sizeof(LaunchHeader) / sizeof(std::uint64_t);
/// A kernel with no loop over this many items soon ends, so it can share a mark and a deadline with its neighbours.
constexpr std::uint64_t max_brief_items = 1U << 24U;

Size3 group_counts(const GridShape& grid, const GridPiece& piece) {
  Size3 counts{};
  for (std::size_t d = 0; d < 3; ++d) counts[d] = (piece.end[d] - piece.begin[d] - 1) / grid.group[d] + 1;
  return counts;
}

/// The most groups that one launch may have. Drivers count groups in 16 bits beyond the first dimension, and some count
/// items in 32.
Size3 piece_limit(const GridShape& grid, const Size3& counts) {
  std::uint64_t left = (std::uint64_t{1} << 31U) / (grid.group[0] * grid.group[1] * grid.group[2]);
  Size3 limit{};
  for (std::size_t d = 0; d < 3; ++d) {
    limit[d] = std::min({counts[d], left, d == 0 ? left : std::uint64_t{65535}});
    left /= limit[d];
  }
  return limit;
}

void set_argument(cl::Kernel& kernel, int index, std::size_t size, const void* value) {
  check(clSetKernelArg(kernel(), static_cast<cl_uint>(index), size, value), "setting an argument");
}

}  // namespace

void Launcher::set_arguments(cl::Kernel& kernel, const wire::Kernel& description) {
  hidden_.resize(header_words);
  for (int i = 0; i < description.parameters_size(); ++i) {
    const auto space = description.parameters(i).space();
    const BoundArgument& argument = bound_[static_cast<std::size_t>(i)];
    if (space == wire::Parameter::VALUE) {
      set_argument(kernel, i, argument.value.size(), argument.value.data());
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
      set_argument(kernel, i, argument.length, nullptr);
    } else {
      set_argument(kernel, i, sizeof(cl_mem), &memory);
    }
    const auto resident = argument.resident.value_or(ByteRange{0, argument.length});
    hidden_.insert(hidden_.end(), {offset, argument.length, resident.begin, resident.end});
  }
}

void Launcher::enqueue_piece(cl::Kernel& kernel, const wire::Kernel& description, const GridShape& grid,
                             const GridPiece& piece, const Size3& first_group, const Size3& groups, std::uint64_t tag) {
  LaunchHeader header{.global_size = grid.size,
                      .global_offset = grid.offset,
                      .group_count = group_counts(grid, {{}, grid.size}),
                      .dispatch = tag};
  std::array<std::size_t, 3> global{};
  std::array<std::size_t, 3> local{};
  for (std::size_t d = 0; d < 3; ++d) {
    const std::uint64_t skipped = piece.begin[d] + first_group[d] * grid.group[d];
    header.first_group[d] = skipped == 0 ? 0 : skipped / grid.group[d];
    global[d] = groups[d] * grid.group[d];
    local[d] = grid.group[d];
    header.first_id[d] = grid.offset[d] + skipped;
    header.items[d] = std::min<std::uint64_t>(global[d], piece.end[d] - skipped);
    if (header.items[d] != global[d]) header.ragged = 1;
  }
  std::memcpy(hidden_.data(), &header, sizeof header);
  set_argument(kernel, description.parameters_size() + 1, hidden_.size() * sizeof(std::uint64_t), hidden_.data());
  const cl_uint dimensions = std::max(grid.dimensions, local[2] > 1 ? 3U : local[1] > 1 ? 2U : 1U);
  timeline_.issue("launching the kernel", [&](cl_command_queue queue, cl_event* event) {
    return clEnqueueNDRangeKernel(queue, kernel(), dimensions, nullptr, global.data(), local.data(), 0, nullptr, event);
  });
}

const wire::Kernel& Launcher::launch(const wire::Dispatch& dispatch, const DispatchPlace& place,
                                     wire::Outcome& outcome) {
  const auto program = programs_.at(dispatch.program());
  const wire::Kernel& description = program->compiled().kernels(static_cast<int>(dispatch.kernel()));
  GridShape grid = grid_of(dispatch, description);
  if (grid.group == Size3{}) grid.group = choose_group(grid, description, device_);
  bind_arguments(dispatch, bound_);

  // Offsets cost a CPU nothing, and another build would cost it seconds.
  const bool no_offsets =
      device_.kind() == wire::Device::GPU && std::ranges::all_of(bound_, [](const BoundArgument& argument) {
        return argument.offset == 0 && !argument.resident;
      });
  const GridPiece piece = piece_of(dispatch, grid);
  Variant variant{prove_bounds(description, grid, piece, bound_), dispatch.strict_floats(), no_offsets};
  variant.windows = variant.proof != Proof::all &&
                    std::ranges::any_of(bound_, [](const auto& one) { return one.resident.has_value(); });
  // A build takes long, and nothing could be retired meanwhile.
  if (!program->has(variant)) timeline_.drain();
  cl::Kernel& kernel = program->kernel(dispatch.kernel(), variant);

  cl_mem fault = nullptr;
  if (variant.proof != Proof::all && !description.unchecked()) {
    const bool fails = dispatch.out_of_bounds() == wire::Dispatch::FAIL;
    const Faults::Loan loan{
        .program = program, .kernel = dispatch.kernel(), .fails = fails, .windows = variant.windows};
    fault = faults_.record_for(loan, outcome).memory();
  }
  set_argument(kernel, description.parameters_size(), sizeof(cl_mem), &fault);
  set_arguments(kernel, description);

  const Size3 counts = group_counts(grid, piece);
  const Size3 limit = piece_limit(grid, counts);
  const bool open_ended =
      description.may_loop() || grid.size[0] * grid.size[1] * grid.size[2] > max_brief_items || limit != counts;
  if (open_ended) timeline_.mark();
  Watched watched{place.list, place.command, dispatch.program(), dispatch.kernel(),
                  std::min(dispatch.timeout_ms(), area_.max_timeout_ms.load())};
  const std::uint64_t tag = dispatch_tag(place.command, place.recorded);

  if (limit == counts) {
    if (open_ended || (place.ends_batch && !faults_.any_lent())) timeline_.expect_mark();
    enqueue_piece(kernel, description, grid, piece, {}, counts, tag);
    timeline_.watch(watched, watched.timeout_ms);
    if (open_ended) timeline_.mark_open_ended(program->brief(dispatch.kernel()));
  } else {
    timeline_.drain();
    const auto deadline = Clock::now() + std::chrono::milliseconds(watched.timeout_ms);
    for (Size3 first{}; first[2] < counts[2];) {
      Size3 groups{};
      for (std::size_t d = 0; d < 3; ++d) groups[d] = std::min(limit[d], counts[d] - first[d]);
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
      if (left <= 0)
        fail(ErrorKind::timeout, "{} ran past its deadline of {} s", description.name(),
             static_cast<double>(watched.timeout_ms) / 1000);
      enqueue_piece(kernel, description, grid, piece, first, groups, tag);
      timeline_.watch(watched, static_cast<std::uint64_t>(left));
      timeline_.drain();
      for (std::size_t d = 0; (first[d] += limit[d]) >= counts[d] && d < 2; ++d) first[d] = 0;
    }
  }
  for (auto& buffer : std::exchange(borrowed_, {})) buffers_.give_back(std::move(buffer));
  return description;
}

}  // namespace clpool
