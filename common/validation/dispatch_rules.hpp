#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/kernel/footprint.hpp"
#include "common/kernel/grid.hpp"
#include "proto/commands.pb.h"
#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clpool {

/// A window lies in its buffer so that the whole, were it there, would start at a multiple of this.
inline constexpr std::uint64_t window_alignment = 128;

// The rules of a dispatch that do not depend on the session's buffers. Each throws an Error.
void require_features(const wire::Dispatch& dispatch, const wire::Kernel& kernel, const wire::Device& device);
void require_valid_grid(const wire::Dispatch& dispatch, const wire::Kernel& kernel, const wire::Device& device);
void require_fitting_arguments(const wire::Dispatch& dispatch, const wire::Kernel& kernel, const wire::Device& device);

/// From the value of a sampler's argument.
std::uint32_t sampler_flags(std::string_view value);

// For dispatches that have passed.
/// The group is the dispatch's own, or the one that the kernel requires, or zeros.
GridShape grid_of(const wire::Dispatch& dispatch, const wire::Kernel& kernel);
/// The whole grid, if the dispatch names no piece.
GridPiece piece_of(const wire::Dispatch& dispatch, const GridShape& grid);
void bind_arguments(const wire::Dispatch& dispatch, std::vector<BoundArgument>& bound);

/// The commands of a recording that a replay changes, by index, as they then are.
std::vector<std::pair<std::uint32_t, wire::Dispatch>> changed_dispatches(const wire::RecordList& record,
                                                                         const wire::Replay& replay);

}  // namespace clpool
