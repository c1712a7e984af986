// Finds the slabs of an action that are safe to run apart, and the bytes of each.

#include <bit>

#include "common/base/fail.hpp"
#include "common/kernel/footprint/pieces.hpp"
#include "common/validation/dispatch_rules.hpp"
#include "coordinator/client/binding.hpp"
#include "coordinator/schedule/split/cut.hpp"

namespace clpool::schedule {
namespace {

/// With fewer, another dimension is worth a look.
constexpr std::size_t enough_units = 16;
/// Fewer units can each have more ranges, so that interleaved ones may yet be told apart.
constexpr std::size_t few_units = 32;
/// Each piece sends back a whole copy of what it reduces into. Large copies make for fewer units, so that they stay
/// within this together.
constexpr std::uint64_t most_reduced_bytes = 256U << 20U;
constexpr std::size_t least_reducing_units = 4;

std::uint64_t divide_up(std::uint64_t amount, std::uint64_t by) { return (amount + by - 1) / by; }

std::size_t name_buffer(Cut& cut, std::size_t buffer) {
  const auto index = static_cast<std::size_t>(std::ranges::find(cut.buffers, buffer) - cut.buffers.begin());
  if (index == cut.buffers.size()) cut.buffers.push_back(buffer);
  cut.reductions.resize(cut.buffers.size());
  return index;
}

void set_stride(Cut& cut, std::uint64_t extent, std::uint64_t granule, std::size_t most_units) {
  cut.extent = extent;
  cut.stride = std::max<std::uint64_t>(divide_up(divide_up(extent, granule), most_units), 1) * granule;
}

void cut_transfer(Cut& cut, const Work::Range* from, const Work::Range& to, std::uint64_t granule,
                  std::size_t most_units) {
  const auto part_of = [&](const Work::Range& range, std::uint64_t first) {
    return ByteRange{range.offset + first, range.offset + std::min(range.size, first + cut.stride)};
  };
  const auto target = name_buffer(cut, to.buffer);
  const auto source = from != nullptr ? name_buffer(cut, from->buffer) : target;
  // Uncut, a copy onto its own source is refused as it would be anywhere.
  const bool overlaps = from != nullptr && source == target &&
                        std::max(from->offset, to.offset) - std::min(from->offset, to.offset) < to.size;
  set_stride(cut, to.size, granule, overlaps ? 1 : most_units);
  for (std::uint64_t first = 0; first == 0 || first < to.size; first += cut.stride) {
    auto& uses = cut.uses.emplace_back(cut.buffers.size());
    uses[target].writes = uses[target].window = part_of(to, first);
    if (from == nullptr) continue;
    uses[source].needs = part_of(*from, first);
    uses[source].window = hull_of(uses[source].window, part_of(*from, first));
  }
}

class LaunchCutter {
 public:
  LaunchCutter(Cut& cut, const Work::Launch& launch, const client::KernelState& kernel, const Device& device,
               const Cut::Options& options)
      : cut_(cut), signature_(kernel.signature), kernel_(kernel.description()), device_(device), options_(options) {
    Arguments arguments;
    for (const auto& argument : launch.arguments) {
      arguments.add(argument.index() == 0 ? Value(nullptr) : std::get<Value>(argument));
    }
    client::Resources unused;
    client::encode_dispatch(kernel, launch.grid, arguments, cut.work->options, dispatch_, unused);
    require_features(dispatch_, kernel_, *kernel.device);
    require_valid_grid(dispatch_, kernel_, *kernel.device);
    require_fitting_arguments(dispatch_, kernel_, *kernel.device);
    bind_arguments(dispatch_, bound_);
    for (std::size_t i = 0; i < bound_.size(); ++i) {
      const auto* const buffer = std::get_if<std::size_t>(&launch.arguments[i]);
      if (buffer != nullptr)
        bound_[i] = {.buffer = name_buffer(cut, *buffer) + 1, .length = cut.work->buffers.at(*buffer).size};
    }

    cut.grid = launch.grid;
    shape_ = grid_of(dispatch_, kernel_);
    if (shape_.group == Size3{} && (kernel_.sees_groups() || kernel_.needs_whole_groups())) {
      shape_.group = choose_group(shape_, kernel_, *kernel.device);
      cut.grid.local = Sizes(std::span(shape_.group).first(shape_.dimensions));
    }
  }

  void cut() {
    // A partition may fail the job, and a reduction costs copies, so neither is used before a conflict calls for it.
    find_slabs(options_.most_units);
    if (!conflicts_.empty() && use_partitions()) find_slabs(options_.most_units);
    while (std::ranges::any_of(conflicts_, [this](const PieceConflict& one) { return use_reduction(one.writer); }))
      find_slabs(units_for_reductions());
    if (!cut_.obstacle.empty()) {
      partitioned_ = false;
      std::ranges::fill(cut_.reductions, std::nullopt);
      slice(0, 1);
    }
    const auto slabs = slice(cut_.dimension, 0);
    for (const GridPiece& slab : slabs) cut_.uses.push_back(uses_of(slab, max_ranges_of_a_parameter / slabs.size()));
  }

 private:
  const wire::Parameter& parameter(std::size_t index) const { return kernel_.parameters(static_cast<int>(index)); }
  bool is_reduced(std::size_t index) const {
    return bound_[index].buffer != 0 && cut_.reductions[bound_[index].buffer - 1];
  }
  bool declares_partition(std::size_t index) const {
    return bound_[index].buffer != 0 && parameter(index).has_sharing() &&
           parameter(index).sharing().kind() == wire::Sharing::PARTITION;
  }
  bool is_partitioned(std::size_t index) const {
    return partitioned_ && declares_partition(index) && partition_obstacle(index).empty();
  }

  /// Why a declared partition cannot be used, if it cannot.
  std::string_view partition_obstacle(std::size_t index) const {
    if (std::ranges::count(bound_, bound_[index].buffer, &BoundArgument::buffer) > 1)
      return "its partition does not hold while another parameter has its buffer";
    if (kernel_.unchecked() || cut_.work->options.out_of_bounds == OutOfBounds::zero)
      return "its partition cannot be enforced while out-of-bounds accesses are let pass";
    return {};
  }

  /// Why a proved reduction cannot be used, if it cannot.
  std::string_view reduction_obstacle(std::size_t index) const {
    for (std::size_t other = 0; other < bound_.size(); ++other) {
      const bool touches = parameter(other).may_read() || parameter(other).may_write();
      if (bound_[other].buffer == bound_[index].buffer && touches &&
          Reduction::of(parameter(other)) != Reduction::of(parameter(index)))
        return "it is no reduction while another parameter does something else with its buffer";
    }
    if (bound_[index].length > std::min(device_.max_allocation, device_.memory_limit))
      return "it is a reduction, but the device has no room for a copy of it";
    // Every buffer would pass through the host between the steps.
    if (!options_.only_action && !options_.forced)
      return "it is a reduction, which a job of several dispatches splits only with --split";
    return {};
  }

  /// False if there are none that can hold.
  bool use_partitions() {
    for (std::size_t i = 0; i < bound_.size(); ++i)
      partitioned_ |= declares_partition(i) && partition_obstacle(i).empty();
    return partitioned_;
  }

  bool use_reduction(std::size_t index) {
    const auto reduction = Reduction::of(parameter(index));
    if (!reduction || bound_[index].length < reduction->lane_bytes || !reduction_obstacle(index).empty()) return false;
    cut_.reductions[bound_[index].buffer - 1] = reduction;
    return true;
  }

  std::size_t units_for_reductions() const {
    std::uint64_t bytes = 0;
    for (std::size_t k = 0; k < cut_.buffers.size(); ++k)
      bytes += cut_.reductions[k] ? cut_.work->buffers[cut_.buffers[k]].size : 0;
    const std::size_t least = options_.forced ? few_units : least_reducing_units;
    return std::min(options_.most_units, std::max<std::size_t>(most_reduced_bytes / bytes, least));
  }

  /// With no `most_units`, the stride stays as it is.
  std::vector<GridPiece> slice(std::uint32_t dimension, std::size_t most_units) {
    const std::uint64_t extent = shape_.size[dimension];
    // Where each device picks its own groups, slabs still had better hold whole ones.
    const std::uint64_t granule =
        shape_.group[dimension] != 0
            ? shape_.group[dimension]
            : std::clamp<std::uint64_t>(std::bit_floor(extent / 128), 1, dimension == 0 ? 1024 : 4);
    cut_.dimension = dimension;
    if (most_units != 0) set_stride(cut_, extent, granule, most_units);
    std::vector<GridPiece> slabs;
    for (std::uint64_t first = 0; first < extent; first += cut_.stride) {
      auto& slab = slabs.emplace_back(GridPiece{{}, shape_.size});
      slab.begin[dimension] = first;
      slab.end[dimension] = std::min(extent, first + cut_.stride);
    }
    return slabs;
  }

  /// Prefers the slowest dimension, whose slabs are usually contiguous in memory. Leaves an obstacle if there are none.
  void find_slabs(std::size_t most_units) {
    auto shared = bound_;
    for (std::size_t i = 0; i < bound_.size(); ++i) {
      if (is_partitioned(i) || is_reduced(i)) shared[i].buffer = 0;
    }
    conflicts_.clear();
    std::uint32_t best_dimension = 0;
    std::size_t best_count = 1;
    for (const std::size_t units : {most_units, std::min(most_units, few_units)}) {
      for (std::uint32_t d = shape_.dimensions; d-- > 0 && best_count < enough_units;) {
        if (shape_.size[d] == 1) continue;
        if (const auto slabs = slice(d, units); slabs.size() > best_count) {
          const auto found = find_conflict(kernel_, shape_, slabs, shared);
          if (!found) std::tie(best_dimension, best_count) = std::pair(d, slabs.size());
          if (found) conflicts_.push_back(*found);
        }
        if (partitioned_) break;
      }
      if (best_count == 1) continue;
      slice(best_dimension, units);
      cut_.obstacle.clear();
      conflicts_.clear();
      return;
    }
    cut_.obstacle = conflicts_.empty() ? fmt::format("the grid of {} is a single group", signature_.name)
                                       : explain(conflicts_.front());
  }

  std::string explain(const PieceConflict& conflict) const {
    const auto [writer, other] = conflict;
    std::string_view why = Reduction::of(parameter(writer)) ? reduction_obstacle(writer) : "";
    if (why.empty() && declares_partition(writer)) why = partition_obstacle(writer);
    if (why.empty()) {
      why =
          "pieces may share a buffer that they touch only by one kind of integer atomic whose result is unused, or "
          "one for which the worker's owner has given `clpool allow` a --partition";
    }
    return fmt::format("one piece of {} may write bytes of \"{}\" that another touches{}; {}", signature_.name,
                       signature_.parameters[writer].name,
                       other == writer ? "" : fmt::format(" through \"{}\"", signature_.parameters[other].name), why);
  }

  ByteRange partition_of(std::size_t index, const GridPiece& slab) const {
    using Wide = unsigned __int128;
    const std::uint64_t element = std::max<std::uint64_t>(parameter(index).type().size(), 1);
    const std::uint64_t elements = bound_[index].length / element;
    const std::uint64_t for_each_item = parameter(index).sharing().elements();
    const auto edge = [&](std::uint64_t rows) {
      const Wide first = for_each_item == 0 ? Wide{elements} * rows / cut_.extent
                                            : Wide{for_each_item} * (items_in(cut_.grid.global) / cut_.extent * rows);
      return static_cast<std::uint64_t>(std::min<Wide>(first, elements)) * element;
    };
    return {edge(slab.begin[cut_.dimension]), edge(slab.end[cut_.dimension])};
  }

  /// A check may cover a whole element or vector, where the footprint has only the field or lane.
  ByteRange window_around(std::size_t index, ByteRange touched) const {
    const std::uint64_t length = bound_[index].length;
    if (parameter(index).space() == wire::Parameter::CONSTANT || kernel_.unchecked()) return {0, length};
    for (const std::uint64_t step : {std::max<std::uint64_t>(parameter(index).type().size(), 1), window_alignment}) {
      touched = {touched.begin / step * step, std::min(length, divide_up(touched.end, step) * step)};
    }
    return touched;
  }

  Use use_of(std::size_t index, const GridPiece& slab, const ParameterFootprint& footprint,
             std::size_t max_ranges) const {
    if (is_reduced(index)) return {.window = {0, bound_[index].length}};
    if (is_partitioned(index)) {
      const ByteRange own = partition_of(index, slab);
      return {own, parameter(index).may_write() ? own : RangeSet(), own};
    }
    Use use{RangeSet(ranges_around(footprint.may_read, max_ranges)),
            RangeSet(ranges_around(footprint.may_write, max_ranges))};
    use.window = window_around(index, hull_of(use.needs.hull(), use.writes.hull()));
    use.needs += use.writes - RangeSet(ranges_inside(footprint.must_write, max_ranges));
    return use;
  }

  std::vector<Use> uses_of(const GridPiece& slab, std::size_t max_ranges) const {
    const auto footprints = piece_footprint(kernel_, shape_, slab, bound_);
    std::vector<Use> uses(cut_.buffers.size());
    for (std::size_t i = 0; i < bound_.size(); ++i) {
      if (bound_[i].buffer == 0) continue;
      const Use own = use_of(i, slab, footprints[i], max_ranges);
      Use& shared = uses[bound_[i].buffer - 1];
      shared.needs += own.needs;
      shared.writes += own.writes;
      shared.window = hull_of(shared.window, own.window);
    }
    return uses;
  }

  Cut& cut_;
  const Signature& signature_;
  const wire::Kernel& kernel_;
  const Device& device_;
  Cut::Options options_;
  wire::Dispatch dispatch_;
  std::vector<BoundArgument> bound_;  ///< A buffer's id is one more than its index in the cut.
  GridShape shape_;
  std::vector<PieceConflict> conflicts_;  ///< What kept the last search from finding slabs.
  bool partitioned_ = false;
};

}  // namespace

Cut Cut::of(const Work& work, const Work::Action& action, const Worksite& site, const Options& options) {
  Cut cut{.work = &work, .action = &action};
  if (const auto* const launch = std::get_if<Work::Launch>(&action.what)) {
    in_action(action.place, [&] {
      LaunchCutter(cut, *launch, *site.kernels.at(launch->kernel).state(), site.session.device(), options).cut();
    });
  } else if (const auto* const fill = std::get_if<Work::Fill>(&action.what)) {
    cut_transfer(cut, nullptr, fill->to, std::max<std::size_t>(fill->element.size(), 1) * window_alignment,
                 options.most_units);
  } else {
    const auto& copy = std::get<Work::Copy>(action.what);
    cut_transfer(cut, &copy.from, copy.to, window_alignment, options.most_units);
  }
  return cut;
}

}  // namespace clpool::schedule
