#include "coordinator/icd/scheduling/host_memory.hpp"

#include <cstring>

namespace clpool::icd {

std::shared_ptr<std::byte> host_memory(std::size_t size) {
  constexpr std::align_val_t page{4096};
  return {static_cast<std::byte*>(::operator new(size, page)),
          [](std::byte* bytes) { ::operator delete(bytes, page); }};
}

std::uint64_t advance(std::uint64_t base, std::uint64_t count, std::uint64_t pitch) {
  std::uint64_t end = 0;
  require(!__builtin_mul_overflow(count, pitch, &end) && !__builtin_add_overflow(end, base, &end), CL_INVALID_VALUE);
  return end;
}

Layout pitches_for(const Region& region, std::uint64_t row_pitch, std::uint64_t slice_pitch, cl_int if_short) {
  const std::uint64_t row = row_pitch != 0 ? row_pitch : region.row_bytes;
  const std::uint64_t packed_slice = advance(0, region.rows, row);
  const std::uint64_t slice = slice_pitch != 0 ? slice_pitch : packed_slice;
  require(row >= region.row_bytes && slice >= packed_slice, if_short);
  return {0, row, slice};
}

std::span<std::byte> HostBlock::bytes() const {
  const std::uint64_t slice = advance(region.row_bytes, region.rows - 1, pitches.row_pitch);
  const std::uint64_t size = advance(slice, region.slices - 1, pitches.slice_pitch);
  require(size <= PTRDIFF_MAX, CL_INVALID_VALUE);
  return {start, size};
}

std::shared_ptr<std::byte> HostBlock::packed_copy() const {
  auto copy = host_memory(volume(region));
  std::byte* next = copy.get();
  for (std::uint64_t slice = 0; slice < region.slices; ++slice) {
    for (std::uint64_t row = 0; row < region.rows; ++row, next += region.row_bytes)
      std::memcpy(next, start + slice * pitches.slice_pitch + row * pitches.row_pitch, region.row_bytes);
  }
  return copy;
}

}  // namespace clpool::icd
