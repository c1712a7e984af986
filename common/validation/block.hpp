#pragma once

#include <algorithm>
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

  /// Cuts bytes `from` to `to` of its packed form into blocks of one slice, and calls `use(part, packed_offset)` on
  /// each.
  template <class Use>
  void for_each_part(std::uint64_t from, std::uint64_t to, Use use) const {
    if (contiguous()) {
      if (from < to) use(Block{offset + from, to - from}, from);
      return;
    }
    while (from < to) {
      const std::uint64_t row = from / row_bytes;
      const std::uint64_t column = from % row_bytes;
      const std::uint64_t whole_rows = column == 0 ? std::min((to - from) / row_bytes, rows - row % rows) : 0;
      const Block part = whole_rows > 1 ? Block{row_offset(row), row_bytes, whole_rows, 1, row_pitch}
                                        : Block{row_offset(row) + column, std::min(row_bytes - column, to - from)};
      use(part, from);
      from += part.bytes();
    }
  }
};

/// Such as "bytes 4096..8192".
std::string to_string(const Block& block);
/// Throws `bad_range` unless the block is well formed and lies within the `size` bytes of what has that name.
void require_within(const Block& block, std::uint64_t size, std::string_view name);

/// Whether they share a byte. Exact, but that interleaved blocks of over 2^24 rows each count as overlapping.
bool overlap(const Block& a, const Block& b);

}  // namespace clpool
