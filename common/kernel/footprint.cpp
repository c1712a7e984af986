#include "common/kernel/footprint.hpp"

#include <algorithm>

#include "common/kernel/footprint/evaluator.hpp"
#include "common/kernel/footprint/pieces.hpp"
#include "proto/kernel.pb.h"

namespace clpool {
namespace {

bool is_wholly_written(const ParameterFootprint& footprint, const BoundArgument& argument) {
  if (footprint.must_write.empty()) return false;
  const auto ranges = ranges_inside(footprint.must_write);
  return ranges.size() == 1 && ranges.front() == ByteRange{0, argument.length};
}

bool may_read_range(const ParameterFootprint& footprint, const BoundArgument& reader, const BoundArgument& range) {
  return reader.buffer == range.buffer && std::ranges::any_of(footprint.may_read, [&](const StridedBox& box) {
           return reader.offset + box.clip.begin < range.offset + range.length &&
                  range.offset < reader.offset + box.clip.end;
         });
}

bool stays_inside(footprint::Evaluator& evaluator, const footprint::Evaluator::Step& access,
                  const BoundArgument& object) {
  if (!evaluator.in_bounds(access, object.offset, object.length)) return false;
  if (!object.resident) return true;
  const footprint::Interval starts{object.resident->begin, footprint::Wide{object.resident->end} - access.size()};
  return evaluator.constraints().within(evaluator.offset(access), starts);
}

}  // namespace

Proof prove_bounds(const wire::Kernel& kernel, const GridShape& grid, std::span<const BoundArgument> arguments) {
  return prove_bounds(kernel, grid, {{}, grid.size}, arguments);
}

Proof prove_bounds(const wire::Kernel& kernel, const GridShape& grid, const GridPiece& piece,
                   std::span<const BoundArgument> arguments) {
  footprint::Evaluator& evaluator = footprint::Evaluator::of_this_thread();
  if (!evaluator.start(kernel.footprint(), grid, piece, arguments)) return Proof::none;
  const auto is_local = [](const wire::Parameter& parameter) { return parameter.space() == wire::Parameter::LOCAL; };
  Proof proof = Proof::all;
  while (const auto* access = evaluator.next_access()) {
    BoundArgument object{.length = access->array_size()};
    bool in_buffer = false;
    if (access->has_parameter()) {
      if (access->parameter() >= std::min<std::size_t>(arguments.size(), kernel.parameters_size())) return Proof::none;
      object = arguments[access->parameter()];
      in_buffer = !is_local(kernel.parameters(static_cast<int>(access->parameter())));
    }
    if ((in_buffer && proof != Proof::all) || stays_inside(evaluator, *access, object)) continue;
    if (!in_buffer || (kernel.local_memory() == 0 && std::ranges::none_of(kernel.parameters(), is_local)))
      return Proof::none;
    proof = Proof::local_memory;
  }
  return proof;
}

std::vector<RangeEffect> range_effects(const wire::Kernel& kernel, const GridShape& grid,
                                       std::span<const BoundArgument> arguments) {
  std::vector<RangeEffect> effects;
  effects.reserve(arguments.size());
  for (const auto& parameter : kernel.parameters()) effects.push_back({true, parameter.may_write()});
  if (arguments.size() != effects.size()) return effects;

  const auto footprints = piece_footprint(kernel, grid, {{}, grid.size}, arguments);
  for (std::size_t i = 0; i < effects.size(); ++i) {
    bool needed = !is_wholly_written(footprints[i], arguments[i]);
    for (std::size_t reader = 0; !needed && reader < effects.size(); ++reader) {
      needed = may_read_range(footprints[reader], arguments[reader], arguments[i]);
    }
    effects[i].needs_old_bytes = needed;
  }
  return effects;
}

}  // namespace clpool
