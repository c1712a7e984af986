#include "common/validation/block.hpp"

#include <algorithm>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

/// `base + count * pitch`, unless that overflows.
std::optional<std::uint64_t> step(std::optional<std::uint64_t> base, std::uint64_t count, std::uint64_t pitch) {
  std::uint64_t result = 0;
  if (!base || __builtin_mul_overflow(count, pitch, &result) || __builtin_add_overflow(result, *base, &result))
    return {};
  return result;
}

bool touches(const Block& block, std::uint64_t begin, std::uint64_t end) {
  if (end <= block.offset) return false;
  // Rows are in order, so only the last one that starts before `end` can tell.
  const std::uint64_t last = end - 1 - block.offset;
  const std::uint64_t slice = block.slices > 1 ? std::min(last / block.slice_pitch, block.slices - 1) : 0;
  const std::uint64_t row =
      block.rows > 1 ? std::min((last - slice * block.slice_pitch) / block.row_pitch, block.rows - 1) : 0;
  return block.row_offset(slice * block.rows + row) + block.row_bytes > begin;
}

}  // namespace

bool Block::well_formed() const {
  if (empty()) return true;
  const auto slice_span = step(row_bytes, rows - 1, row_pitch);
  return (rows == 1 || row_pitch >= row_bytes) && (slices == 1 || (slice_span && slice_pitch >= *slice_span));
}

std::optional<std::uint64_t> Block::end() const {
  if (empty()) return offset;
  return step(step(step(offset, 1, row_bytes), rows - 1, row_pitch), slices - 1, slice_pitch);
}

std::string to_string(const Block& block) {
  if (!block.end()) return fmt::format("the bytes from {} on, whose end overflows,", block.offset);
  auto range = fmt::format("bytes {}..{}", block.offset, *block.end());
  if (block.rows == 1 && block.slices == 1) return range;
  return fmt::format("{} ({} x {} rows of {})", range, block.slices, block.rows, block.row_bytes);
}

void require_within(const Block& block, std::uint64_t size, std::string_view name) {
  if (!block.well_formed()) {
    fail(ErrorKind::bad_range, "in \"{}\", a row pitch of {} and a slice pitch of {} cannot hold {} rows of {} bytes",
         name, block.row_pitch, block.slice_pitch, block.rows, block.row_bytes);
  }
  if (const auto end = block.end(); !end || *end > size) {
    fail(ErrorKind::bad_range, "{} of \"{}\" lie outside its {} bytes", to_string(block), name, size);
  }
}

bool overlap(const Block& a, const Block& b) {
  constexpr std::uint64_t max_rows = 1U << 24U;
  if (a.empty() || b.empty() || *a.end() <= b.offset || *b.end() <= a.offset) return false;
  const std::uint64_t rows = a.rows * a.slices;
  if (rows > b.rows * b.slices) return overlap(b, a);
  if (rows > max_rows) return true;
  for (std::uint64_t row = 0; row < rows; ++row) {
    if (touches(b, a.row_offset(row), a.row_offset(row) + a.row_bytes)) return true;
  }
  return false;
}

}  // namespace clpool
