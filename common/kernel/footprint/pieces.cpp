#include "common/kernel/footprint/pieces.hpp"

#include <algorithm>

#include "common/kernel/footprint/evaluator.hpp"
#include "proto/kernel.pb.h"

namespace clpool {
namespace {

using footprint::Constraints;
using footprint::Evaluator;
using footprint::Interval;
using footprint::LinearForm;
using footprint::magnitude;
using footprint::Wide;

constexpr Interval box_limits{-StridedBox::max_offset / 2, StridedBox::max_offset / 2};

/// The k for which `form` has k times each term of `part`, or 0.
std::int64_t multiple_within(const LinearForm& form, const LinearForm& part) {
  const std::int64_t k = form.factor(part.terms().front().atom) / part.terms().front().factor;
  const auto matches = [&](const LinearForm::Term& term) { return form.factor(term.atom) == Wide{k} * term.factor; };
  return std::ranges::all_of(part.terms(), matches) ? k : 0;
}

/// The points that a form takes as its atoms cover their ranges, which keep it within `box_limits`.
StridedBox lattice_of(const LinearForm& form, const Constraints& constraints) {
  StridedBox box{static_cast<std::int64_t>(constraints.box(form).low), 1};
  for (const auto& [factor, atom] : form.terms()) {
    const Interval& range = constraints.range(atom);
    if (!range.is_point())
      box.axes.push_back({std::abs(factor), static_cast<std::int64_t>(range.high - range.low + 1)});
  }
  return box;
}

bool takes_every_value(const LinearForm& form, const Constraints& constraints) {
  if (!box_limits.holds(constraints.box(form))) return false;
  StridedBox values = lattice_of(form, constraints);
  values.simplify();
  return values.axes.empty();
}

struct AccessBox {
  StridedBox box;
  bool exact;  ///< It has only bytes that the constraints allow.
};

/// The bytes of an access at `offset`, as far as they lie in `length` bytes.
AccessBox access_box(const LinearForm& offset, Wide size, Wide length, const Constraints& constraints) {
  // Addresses wrap too, on some devices at 32 bits.
  constexpr Wide wrap_margin = footprint::power_of_two(31);
  const auto clip_to = [&](const Interval& offsets) {
    return ByteRange{static_cast<std::uint64_t>(std::clamp<Wide>(offsets.low, 0, length)),
                     static_cast<std::uint64_t>(std::clamp<Wide>(offsets.high + size, 0, length))};
  };
  const auto all_within = [&](const Interval& offsets) {
    return AccessBox{StridedBox::of_range(clip_to(offsets)), false};
  };
  Interval offsets = constraints.bounds(offset);
  if (size > length || !Interval{-wrap_margin, length + wrap_margin}.holds(offsets)) return all_within({0, length});
  if (!box_limits.holds(constraints.box(offset))) return all_within(offsets);

  // A guard on several atoms, such as a grid-stride loop's, bounds one axis that replaces them, or else the whole.
  LinearForm rest = offset;
  std::vector<StridedBox::Axis> guarded_axes;
  bool exact = true;
  for (const auto& [guard, is_guard] : constraints.facts()) {
    if (!is_guard) continue;
    const std::int64_t k = multiple_within(rest, guard);
    const Interval values = constraints.box(guard);
    const Wide least = std::max<Wide>(values.low, 0);
    if (k != 0 && least <= values.high && takes_every_value(guard, constraints)) {
      rest = rest.plus(guard, -k).plus(k * (k > 0 ? least : values.high));
      if (rest.is_wild()) return all_within(offsets);
      guarded_axes.push_back({std::abs(k), static_cast<std::int64_t>(values.high - least + 1)});
    } else if (const LinearForm edge = offset.plus(guard, -k); magnitude(k) >= size && edge.is_constant()) {
      if (k > 0) offsets.low = std::max(offsets.low, edge.constant());
      if (k < 0) offsets.high = std::min(offsets.high, edge.constant());
    } else {
      exact = false;
    }
  }
  StridedBox box = lattice_of(rest, constraints);
  box.run = static_cast<std::int64_t>(size);
  box.axes.insert(box.axes.end(), guarded_axes.begin(), guarded_axes.end());
  box.clip = clip_to(offsets);
  box.simplify();
  return {std::move(box), exact};
}

void add_access(Evaluator& evaluator, const Evaluator::Step& access, std::uint64_t length, ParameterFootprint& to) {
  const LinearForm& offset = evaluator.offset(access);
  AccessBox bytes = access_box(offset, access.size(), length, evaluator.constraints());
  if (bytes.box.clip.begin >= bytes.box.clip.end) return;
  if (access.action() == wire::Footprint::WRITE && bytes.exact && evaluator.reaches_every_case(offset)) {
    to.must_write.push_back(bytes.box);
  }
  (access.action() == wire::Footprint::READ ? to.may_read : to.may_write).push_back(std::move(bytes.box));
}

std::uint64_t boxed_length(const BoundArgument& argument) {
  return std::min<std::uint64_t>(argument.length, StridedBox::max_offset / 4);
}

struct PieceTouch {
  std::uint64_t buffer;
  ByteRange bytes;  ///< From the start of the buffer.
  std::size_t piece;
  std::size_t parameter;
};

/// Leaves the writes sorted and separate, unless two pieces' overlap.
std::optional<PieceConflict> separate_writes(std::vector<PieceTouch>& writes) {
  std::ranges::sort(writes, {}, [](const PieceTouch& write) { return std::pair(write.buffer, write.bytes.begin); });
  std::size_t kept = 0;
  for (const PieceTouch write : writes) {
    PieceTouch* const last = kept == 0 ? nullptr : &writes[kept - 1];
    if (last == nullptr || last->buffer != write.buffer || last->bytes.end <= write.bytes.begin) {
      writes[kept++] = write;
    } else if (last->piece == write.piece) {
      last->bytes.end = std::max(last->bytes.end, write.bytes.end);
    } else {
      return PieceConflict{last->parameter, write.parameter};
    }
  }
  writes.resize(kept);
  return {};
}

std::optional<PieceConflict> conflict_with_writes(std::span<const PieceTouch> writes, const PieceTouch& read) {
  auto write =
      std::ranges::upper_bound(writes, std::pair(read.buffer, read.bytes.begin), {},
                               [](const PieceTouch& touch) { return std::pair(touch.buffer, touch.bytes.end); });
  for (; write != writes.end() && write->buffer == read.buffer && write->bytes.begin < read.bytes.end; ++write) {
    if (write->piece != read.piece) return PieceConflict{write->parameter, read.parameter};
  }
  return {};
}

}  // namespace

std::vector<ParameterFootprint> piece_footprint(const wire::Kernel& kernel, const GridShape& grid,
                                                const GridPiece& piece, std::span<const BoundArgument> arguments) {
  std::vector<ParameterFootprint> footprints(static_cast<std::size_t>(kernel.parameters_size()));
  const std::size_t count = std::min(footprints.size(), arguments.size());
  Evaluator& evaluator = Evaluator::of_this_thread();
  const bool known = evaluator.start(kernel.footprint(), grid, piece, arguments);
  for (std::size_t i = 0; i < count; ++i) {
    const wire::Parameter& parameter = kernel.parameters(static_cast<int>(i));
    // A footprint says nothing of images.
    if (arguments[i].length == 0 || (known && parameter.image() == wire::NOT_IMAGE)) continue;
    const StridedBox whole = StridedBox::of_range({0, boxed_length(arguments[i])});
    if (parameter.may_read()) footprints[i].may_read = {whole};
    if (parameter.may_write()) footprints[i].may_write = {whole};
  }
  if (!known) return footprints;

  // A store that fails a check is dropped, so it is certain only if the parameter passes them all.
  std::vector<bool> may_stray(count);
  while (const Evaluator::Step* access = evaluator.next_access()) {
    const std::size_t i = access->parameter();
    if (!access->has_parameter() || i >= count) continue;
    if (!evaluator.in_bounds(*access, arguments[i].offset, arguments[i].length)) may_stray[i] = true;
    if (access->action() == wire::Footprint::CHECK || access->size() == 0) continue;
    add_access(evaluator, *access, boxed_length(arguments[i]), footprints[i]);
  }
  for (std::size_t i = 0; i < count; ++i) {
    auto& [may_read, may_write, must_write] = footprints[i];
    if (may_stray[i]) must_write.clear();
    for (auto* boxes : {&may_read, &may_write, &must_write}) merge_boxes(*boxes);
  }
  return footprints;
}

std::optional<PieceConflict> find_conflict(const wire::Kernel& kernel, const GridShape& grid,
                                           std::span<const GridPiece> pieces,
                                           std::span<const BoundArgument> arguments) {
  const std::size_t count = std::min(arguments.size(), static_cast<std::size_t>(kernel.parameters_size()));
  std::vector<std::uint64_t> written_buffers;
  for (std::size_t i = 0; i < count; ++i) {
    if (arguments[i].buffer != 0 && kernel.parameters(static_cast<int>(i)).may_write()) {
      written_buffers.push_back(arguments[i].buffer);
    }
  }

  std::vector<PieceTouch> reads, writes;
  for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
    const auto footprints = piece_footprint(kernel, grid, pieces[piece], arguments);
    for (std::size_t i = 0; i < count; ++i) {
      const BoundArgument& argument = arguments[i];
      if (std::ranges::find(written_buffers, argument.buffer) == written_buffers.end()) continue;
      const auto collect = [&](std::span<const StridedBox> boxes, std::vector<PieceTouch>& touches) {
        for (const auto [begin, end] : ranges_around(boxes, max_ranges_of_a_parameter / pieces.size())) {
          touches.push_back({argument.buffer, {argument.offset + begin, argument.offset + end}, piece, i});
        }
      };
      collect(footprints[i].may_read, reads);
      collect(footprints[i].may_write, writes);
    }
  }
  if (const auto conflict = separate_writes(writes)) return conflict;
  for (const PieceTouch& read : reads) {
    if (const auto conflict = conflict_with_writes(writes, read)) return conflict;
  }
  return {};
}

}  // namespace clpool
