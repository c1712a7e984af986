#include "common/kernel/footprint/boxes.hpp"

#include <algorithm>
#include <tuple>

namespace clpool {
namespace {

using Axes = std::span<const StridedBox::Axis>;

std::int64_t axis_reach(const StridedBox::Axis& axis) { return axis.stride * (axis.count - 1); }

bool is_unclipped(const StridedBox& box) {
  std::int64_t end = box.origin + box.run;
  for (const auto& axis : box.axes) end += axis_reach(axis);
  return box.origin >= static_cast<std::int64_t>(box.clip.begin) && end <= static_cast<std::int64_t>(box.clip.end);
}

bool has_few_runs(Axes axes, std::size_t most) {
  for (const auto& axis : axes) most /= static_cast<std::size_t>(axis.count);
  return most > 0;
}

void append_runs(std::int64_t origin, std::int64_t run, Axes axes, ByteRange clip, std::vector<ByteRange>& ranges) {
  if (axes.empty()) {
    const std::int64_t begin = std::max(origin, static_cast<std::int64_t>(clip.begin));
    const std::int64_t end = std::min(origin + run, static_cast<std::int64_t>(clip.end));
    if (begin < end) ranges.push_back({static_cast<std::uint64_t>(begin), static_cast<std::uint64_t>(end)});
    return;
  }
  for (std::int64_t i = 0; i < axes.back().count; ++i) {
    append_runs(origin + i * axes.back().stride, run, axes.first(axes.size() - 1), clip, ranges);
  }
}

std::vector<ByteRange> box_ranges(std::span<const StridedBox> boxes, std::size_t max_ranges, bool fill_gaps) {
  std::vector<ByteRange> ranges;
  for (const StridedBox& box : boxes) {
    const std::size_t share = std::max<std::size_t>(1, max_ranges / boxes.size());
    Axes axes = box.axes;
    std::int64_t run = box.run;
    for (; fill_gaps && !has_few_runs(axes, share); axes = axes.subspan(1)) run += axis_reach(axes.front());
    if (has_few_runs(axes, share)) append_runs(box.origin, run, axes, box.clip, ranges);
  }
  std::ranges::sort(ranges, {}, &ByteRange::begin);
  std::size_t kept = 0;
  for (const ByteRange range : ranges) {
    if (kept > 0 && range.begin <= ranges[kept - 1].end) {
      ranges[kept - 1].end = std::max(ranges[kept - 1].end, range.end);
    } else {
      ranges[kept++] = range;
    }
  }
  ranges.resize(kept);
  return ranges;
}

/// `next` does not start before `box`.
bool absorb_box(StridedBox& box, const StridedBox& next) {
  if (box == next) return true;
  if (box.axes != next.axes || next.origin > box.origin + box.run) return false;
  if (box.clip != next.clip && !(is_unclipped(box) && is_unclipped(next))) return false;
  box.run = std::max(box.run, next.origin + next.run - box.origin);
  box.clip = {std::min(box.clip.begin, next.clip.begin), std::max(box.clip.end, next.clip.end)};
  return true;
}

}  // namespace

StridedBox StridedBox::of_range(ByteRange range) {
  return {static_cast<std::int64_t>(range.begin), static_cast<std::int64_t>(range.end - range.begin), {}, range};
}

void StridedBox::simplify() {
  std::ranges::sort(axes);
  std::size_t kept = 0;
  for (const Axis axis : axes) {
    if (axis.count == 1) continue;
    Axis* const inner = kept == 0 ? nullptr : &axes[kept - 1];
    if (inner == nullptr && axis.stride <= run) {
      run += axis_reach(axis);
    } else if (inner != nullptr && axis.stride % inner->stride == 0 && axis.stride / inner->stride <= inner->count) {
      inner->count += axis_reach(axis) / inner->stride;
    } else {
      axes[kept++] = axis;
    }
  }
  axes.resize(kept);
}

void merge_boxes(std::vector<StridedBox>& boxes) {
  for (std::size_t before = 0; boxes.size() > 1 && boxes.size() != before;) {
    before = boxes.size();
    std::ranges::sort(boxes, {}, [](const StridedBox& box) { return std::tie(box.axes, box.origin); });
    std::vector<StridedBox> merged;
    for (StridedBox& box : boxes) {
      if (merged.empty() || !absorb_box(merged.back(), box)) merged.push_back(std::move(box));
    }
    for (StridedBox& box : merged) box.simplify();
    boxes = std::move(merged);
  }
}

std::vector<ByteRange> ranges_around(std::span<const StridedBox> boxes, std::size_t max_ranges) {
  return box_ranges(boxes, max_ranges, true);
}

std::vector<ByteRange> ranges_inside(std::span<const StridedBox> boxes, std::size_t max_ranges) {
  return box_ranges(boxes, max_ranges, false);
}

}  // namespace clpool
