#include "common/validation/dispatch_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <clpool/pixel_format.hpp>
#include <cstring>
#include <limits>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/kernel/obstacle.hpp"
#include "common/validation/block.hpp"

namespace clpool {
namespace {

std::string sizes_text(const Size3& sizes, std::uint32_t dimensions) {
  return fmt::format("{}", fmt::join(sizes.begin(), sizes.begin() + dimensions, ","));
}

void require_dimensions(const wire::Dispatch& dispatch) {
  const int dimensions = dispatch.global_size();
  if (dimensions < 1 || dimensions > 3) fail(ErrorKind::bad_grid, "a grid has 1 to 3 dimensions, not {}", dimensions);
  if (!dispatch.local().empty() && dispatch.local_size() != dimensions) {
    fail(ErrorKind::bad_group, "the group has {} dimensions, but the grid has {}", dispatch.local_size(), dimensions);
  }
  if (!dispatch.origin().empty() && dispatch.origin_size() != dimensions) {
    fail(ErrorKind::bad_grid, "the offset has {} dimensions, but the grid has {}", dispatch.origin_size(), dimensions);
  }
  if (std::ranges::count(dispatch.local(), 0U) > 0) fail(ErrorKind::bad_group, "a group size must be at least 1");
}

void require_countable(const GridShape& grid, const wire::Device& device) {
  // One bit stays free, so that rounding up to whole groups cannot overflow.
  const std::uint64_t limit =
      device.address_bits() == 32 ? std::numeric_limits<std::int32_t>::max() : std::numeric_limits<std::int64_t>::max();
  std::uint64_t items = 1;
  for (std::uint32_t d = 0; d < grid.dimensions; ++d) {
    if (grid.size[d] == 0)
      fail(ErrorKind::bad_grid, "the grid {} has no items; each size must be at least 1",
           sizes_text(grid.size, grid.dimensions));
    if (__builtin_mul_overflow(items, grid.size[d], &items) || items > limit || grid.offset[d] > limit - grid.size[d]) {
      fail(ErrorKind::bad_grid, "the grid {} at offset {} passes the device's limit of {} for ids and items",
           sizes_text(grid.size, grid.dimensions), sizes_text(grid.offset, grid.dimensions), limit);
    }
  }
}

void require_group_fits(const GridShape& grid, const wire::Kernel& kernel, const wire::Device& device) {
  if (kernel.required_group_size() == 3 && !std::ranges::equal(grid.group, kernel.required_group())) {
    fail(ErrorKind::bad_group, "{} requires groups of {}, not {}", kernel.name(),
         fmt::join(kernel.required_group(), ","), sizes_text(grid.group, 3));
  }
  std::uint64_t items = 1;
  for (int d = 0; d < 3; ++d) {
    const std::uint64_t limit = d < device.max_group_size_size() ? device.max_group_size(d) : 1;
    if (grid.group[d] > limit) {
      fail(ErrorKind::bad_group, "a group size of {} in dimension {} is over the limit of {} on {}", grid.group[d], d,
           limit, device.name());
    }
    items *= grid.group[d];
  }
  if (items > device.max_group_items()) {
    fail(ErrorKind::bad_group, "a group of {} items is over the limit of {} on {}", items, device.max_group_items(),
         device.name());
  }
  // Any other kernel's limit is only the driver's promise, and a driver may run larger groups.
  if (kernel.item_loops() && items > kernel.max_group_items()) {
    fail(ErrorKind::bad_group,
         "the private variables of {} leave room for groups of {} items on {}, not {}; name a smaller group, or none",
         kernel.name(), kernel.max_group_items(), device.name(), items);
  }
}

void require_whole_groups(const GridShape& grid, const wire::Kernel& kernel) {
  Size3 below{};
  Size3 above{};
  for (std::size_t d = 0; d < 3; ++d) {
    above[d] = (grid.size[d] + grid.group[d] - 1) / grid.group[d] * grid.group[d];
    below[d] = std::max(grid.size[d] / grid.group[d], std::uint64_t{1}) * grid.group[d];
  }
  if (above == grid.size) return;
  const auto text = [&](const Size3& sizes) {
    return sizes_text(sizes, grid.group[2] > 1 ? 3 : std::max(grid.dimensions, grid.group[1] > 1 ? 2U : 1U));
  };
  fail(ErrorKind::bad_group,
       "{} needs whole groups, as its items work together, and groups of {} do not divide the grid {}; {}",
       kernel.name(), text(grid.group), text(grid.size),
       below == above ? fmt::format("the nearest grid that fits is {}", text(above))
                      : fmt::format("the nearest grids that fit are {} and {}", text(below), text(above)));
}

void require_valid_piece(const wire::Dispatch& dispatch, const GridShape& grid, const wire::Kernel& kernel) {
  if (dispatch.piece_begin_size() != dispatch.global_size() || dispatch.piece_end_size() != dispatch.global_size())
    fail(ErrorKind::bad_grid, "a piece's begin and end must each have the grid's {} dimensions", grid.dimensions);
  const bool by_groups = kernel.sees_groups() || kernel.needs_whole_groups();
  if (by_groups && grid.group == Size3{})
    fail(ErrorKind::bad_group, "{} can tell its groups apart, so a piece of its grid needs a group size",
         kernel.name());
  const auto [begin, end] = piece_of(dispatch, grid);
  const auto text = [&](const Size3& sizes) { return sizes_text(sizes, grid.dimensions); };
  for (std::size_t d = 0; d < 3; ++d) {
    if (begin[d] >= end[d] || end[d] > grid.size[d]) {
      fail(ErrorKind::bad_grid, "the piece from {} to {} is empty, or outside the grid {}", text(begin), text(end),
           text(grid.size));
    }
    if (by_groups && (begin[d] % grid.group[d] != 0 || (end[d] % grid.group[d] != 0 && end[d] != grid.size[d]))) {
      fail(ErrorKind::bad_group, "the piece from {} to {} cuts through groups of {}, which {} can tell apart",
           text(begin), text(end), text(grid.group), kernel.name());
    }
  }
}

void require_valid_window(const wire::Argument& argument, const wire::Parameter& parameter, const wire::Kernel& kernel,
                          const wire::Device& device) {
  const auto& window = argument.window();
  if (argument.kind() != wire::Argument::RANGE || parameter.space() != wire::Parameter::GLOBAL ||
      parameter.image() != wire::NOT_IMAGE)
    fail(ErrorKind::bad_argument, "\"{}\" is not a global buffer, so it takes no window", parameter.name());
  if (kernel.unchecked())
    fail(ErrorKind::bad_argument, "{} has no bounds checks, so \"{}\" takes no window", kernel.name(),
         parameter.name());
  const std::uint64_t limit = std::uint64_t{1} << (device.address_bits() == 32 ? 31U : 48U);
  if (window.whole() > limit)
    fail(ErrorKind::limit, "a window of \"{}\" is part of at most {} bytes, not {}", parameter.name(), limit,
         window.whole());
  require_within({window.begin(), argument.length()}, window.whole(), parameter.name());
  if (argument.offset() % window_alignment != window.begin() % window_alignment) {
    fail(ErrorKind::bad_range,
         "the window of \"{}\" starts at byte {} of the whole and {} of its buffer, which must differ by a multiple of "
         "{}",
         parameter.name(), window.begin(), argument.offset(), window_alignment);
  }
}

const char* kind_text(wire::Argument::Kind kind) {
  switch (kind) {
    case wire::Argument::VALUE:
      return "a value";
    case wire::Argument::RANGE:
      return "a buffer";
    case wire::Argument::LOCAL:
      return "local memory";
    case wire::Argument::NULL_POINTER:
      return "null";
    default:
      return "an argument of an unknown kind";
  }
}

void require_fits_parameter(const wire::Argument& argument, const wire::Parameter& parameter,
                            const wire::Device& device) {
  const auto wanted = parameter.space() == wire::Parameter::VALUE   ? wire::Argument::VALUE
                      : parameter.space() == wire::Parameter::LOCAL ? wire::Argument::LOCAL
                                                                    : wire::Argument::RANGE;
  const auto& type = parameter.type();
  if (parameter.image() != wire::NOT_IMAGE) {
    if (argument.kind() == wanted) return;
    fail(ErrorKind::bad_argument, "\"{}\" takes an {}, but was given {}", parameter.name(), type.name(),
         kind_text(argument.kind()));
  }
  if (wanted == wire::Argument::RANGE && argument.kind() == wire::Argument::NULL_POINTER) return;
  if (argument.kind() != wanted) {
    fail(ErrorKind::bad_argument, "\"{}\" takes {} of {}, but was given {}", parameter.name(), kind_text(wanted),
         type.name(), kind_text(argument.kind()));
  }
  if (wanted == wire::Argument::VALUE && argument.value().size() != type.size()) {
    fail(ErrorKind::bad_argument, "\"{}\" takes a {} of {} bytes, but was given {} bytes", parameter.name(),
         type.name(), type.size(), argument.value().size());
  }
  if (parameter.is_sampler() &&
      Sampler::from_flags(sampler_flags(argument.value())).flags() != sampler_flags(argument.value())) {
    fail(ErrorKind::bad_argument, "\"{}\" takes a sampler, but {:#x} are not the flags of one", parameter.name(),
         sampler_flags(argument.value()));
  }
  if (wanted == wire::Argument::LOCAL && argument.length() == 0) {
    fail(ErrorKind::bad_argument, "\"{}\" needs some local memory, but was given none", parameter.name());
  }
  if (wanted != wire::Argument::RANGE || argument.has_window()) return;
  if (argument.offset() % std::max<std::uint64_t>(type.alignment(), 1) != 0) {
    fail(ErrorKind::bad_range, "\"{}\" needs an offset that is a multiple of {} bytes, for {}, but was given {}",
         parameter.name(), type.alignment(), type.name(), argument.offset());
  }
  if (parameter.space() == wire::Parameter::CONSTANT && argument.length() > device.constant_memory()) {
    fail(ErrorKind::out_of_memory, "\"{}\" was given {} bytes of constant memory, but {} has {}", parameter.name(),
         argument.length(), device.name(), device.constant_memory());
  }
}

void require_local_memory(const wire::Dispatch& dispatch, const wire::Kernel& kernel, const wire::Device& device) {
  std::uint64_t total = kernel.local_memory();
  std::string names;
  for (int i = 0; i < dispatch.arguments_size(); ++i) {
    if (dispatch.arguments(i).kind() != wire::Argument::LOCAL) continue;
    if (__builtin_add_overflow(total, dispatch.arguments(i).length(), &total))
      total = std::numeric_limits<std::uint64_t>::max();
    if (total > device.local_memory() && names.empty())
      names = fmt::format(" with \"{}\"", kernel.parameters(i).name());
  }
  if (total > device.local_memory()) {
    fail(ErrorKind::out_of_memory, "{}{} needs {} bytes of local memory, but {} has {}", kernel.name(), names, total,
         device.name(), device.local_memory());
  }
}

}  // namespace

void require_features(const wire::Dispatch& dispatch, const wire::Kernel& kernel, const wire::Device& device) {
  if (const auto obstacle = obstacle_to(kernel, device)) throw Error(*obstacle);
  if (dispatch.strict_floats() && lack_of_doubles(kernel, device)) {
    fail(ErrorKind::unsupported,
         "{} computes with a double constant such as 0.5, which is a float on {} for lack of fp64, so strict floats "
         "would "
         "differ from other devices'; write 0.5f, or use `--f64 emulate`",
         kernel.name(), device.name());
  }
  if (dispatch.strict_floats() && !device.strict_floats())
    fail(ErrorKind::unsupported, "{} needs strict floats, which {} lacks", kernel.name(), device.name());
  if (!wire::Dispatch::OutOfBounds_IsValid(dispatch.out_of_bounds())) {
    fail(ErrorKind::bad_argument, "out-of-bounds mode {} is unknown", static_cast<int>(dispatch.out_of_bounds()));
  }
  if (dispatch.timeout_ms() == 0) fail(ErrorKind::bad_argument, "the timeout must be at least a millisecond");
}

void require_valid_grid(const wire::Dispatch& dispatch, const wire::Kernel& kernel, const wire::Device& device) {
  require_dimensions(dispatch);
  const GridShape grid = grid_of(dispatch, kernel);
  require_countable(grid, device);
  if (grid.group != Size3{}) {
    if (std::ranges::count(grid.group, 0U) > 0) fail(ErrorKind::bad_group, "a group size must be at least 1");
    require_group_fits(grid, kernel, device);
    if (kernel.needs_whole_groups()) require_whole_groups(grid, kernel);
  }
  if (!dispatch.piece_begin().empty() || !dispatch.piece_end().empty()) require_valid_piece(dispatch, grid, kernel);
}

void require_fitting_arguments(const wire::Dispatch& dispatch, const wire::Kernel& kernel, const wire::Device& device) {
  if (dispatch.arguments_size() != kernel.parameters_size()) {
    fail(ErrorKind::bad_argument, "{} takes {} arguments, but was given {}", kernel.name(), kernel.parameters_size(),
         dispatch.arguments_size());
  }
  for (int i = 0; i < dispatch.arguments_size(); ++i) {
    const auto& argument = dispatch.arguments(i);
    require_fits_parameter(argument, kernel.parameters(i), device);
    if (argument.has_window()) require_valid_window(argument, kernel.parameters(i), kernel, device);
  }
  require_local_memory(dispatch, kernel, device);
}

std::uint32_t sampler_flags(std::string_view value) {
  std::uint32_t flags = 0;
  std::memcpy(&flags, value.data(), std::min(value.size(), sizeof flags));
  return flags;
}

GridShape grid_of(const wire::Dispatch& dispatch, const wire::Kernel& kernel) {
  GridShape grid{.dimensions = static_cast<std::uint32_t>(dispatch.global_size())};
  std::ranges::copy(dispatch.global(), grid.size.begin());
  std::ranges::copy(dispatch.origin(), grid.offset.begin());
  if (!dispatch.local().empty()) {
    grid.group = {1, 1, 1};
    std::ranges::copy(dispatch.local(), grid.group.begin());
  } else if (kernel.required_group_size() == 3) {
    std::ranges::copy(kernel.required_group(), grid.group.begin());
  }
  return grid;
}

GridPiece piece_of(const wire::Dispatch& dispatch, const GridShape& grid) {
  GridPiece piece{{}, grid.size};
  std::ranges::copy(dispatch.piece_begin(), piece.begin.begin());
  std::ranges::copy(dispatch.piece_end(), piece.end.begin());
  return piece;
}

void bind_arguments(const wire::Dispatch& dispatch, std::vector<BoundArgument>& bound) {
  bound.clear();
  // Only the fields of an argument's own kind were checked, so only those are passed on.
  for (const auto& argument : dispatch.arguments()) {
    auto& next = bound.emplace_back();
    if (argument.kind() == wire::Argument::VALUE) next.value = argument.value();
    if (argument.kind() == wire::Argument::LOCAL) next.length = argument.length();
    if (argument.kind() == wire::Argument::RANGE) next = {{}, argument.buffer(), argument.offset(), argument.length()};
    if (!argument.has_window()) continue;
    const auto& window = argument.window();
    next.offset -= window.begin();
    next.length = window.whole();
    next.resident = {window.begin(), window.begin() + argument.length()};
  }
}

std::vector<std::pair<std::uint32_t, wire::Dispatch>> changed_dispatches(const wire::RecordList& record,
                                                                         const wire::Replay& replay) {
  std::vector<std::pair<std::uint32_t, wire::Dispatch>> changed;
  for (const auto& change : replay.changes()) {
    const std::uint32_t index = change.command();
    if (index >= static_cast<std::uint32_t>(record.commands_size()) ||
        !record.commands(static_cast<int>(index)).has_dispatch()) {
      fail(ErrorKind::usage, "command {} of the recording is not a dispatch, so it has no arguments to change", index);
    }
    if (!changed.empty() && changed.back().first > index)
      fail(ErrorKind::usage, "changes must come in the order of their commands");
    if (changed.empty() || changed.back().first < index)
      changed.emplace_back(index, record.commands(static_cast<int>(index)).dispatch());
    auto& dispatch = changed.back().second;
    if (change.parameter() >= static_cast<std::uint32_t>(dispatch.arguments_size())) {
      fail(ErrorKind::bad_argument, "command {} of the recording has {} arguments, so none at position {}", index,
           dispatch.arguments_size(), change.parameter());
    }
    *dispatch.mutable_arguments(static_cast<int>(change.parameter())) = change.argument();
  }
  return changed;
}

}  // namespace clpool
