#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace clpool {

/// Bytes in a buffer or in host memory: slices of rows. A linear range is one row.
struct Block {
  std::uint64_t offset = 0;
  std::uint64_t row_bytes = 0;
  std::uint64_t rows = 1;
  std::uint64_t slices = 1;
  std::uint64_t row_pitch = row_bytes;
  std::uint64_t slice_pitch = row_pitch * rows;

  bool empty() const { return row_bytes == 0 || rows == 0 || slices == 0; }
  /// Whether the pitches keep its rows apart and in order.
  bool well_formed() const;
  /// One past its last byte, unless that overflows.
  std::optional<std::uint64_t> end() const;

  // The rest is for blocks that are well formed and have an end.
  std::uint64_t bytes() const { return row_bytes * rows * slices; }
  bool contiguous() const { return empty() || *end() - offset == bytes(); }
  std::uint64_t row_offset(std::uint64_t row) const {
    return offset + row / rows * slice_pitch + row % rows * row_pitch;
  }
};

/// Such as "bytes 4096..8192".
std::string to_string(const Block& block);
/// Throws `bad_range` unless the block is well formed and lies within the `size` bytes of what has that name.
void require_within(const Block& block, std::uint64_t size, std::string_view name);

/// Whether they share a byte. Exact, but that interleaved blocks of over 2^24 rows each count as overlapping.
bool overlap(const Block& a, const Block& b);

}  // namespace clpool
