#pragma once

#include <algorithm>
#include <clpool/buffer.hpp>
#include <cstdint>
#include <memory>
#include <span>

#include "coordinator/icd/api/opencl.hpp"

namespace clpool::icd {

/// Uninitialised, and aligned to a page.
std::shared_ptr<std::byte> host_memory(std::size_t size);

/// `base + count * pitch`. Throws CL_INVALID_VALUE if that overflows.
std::uint64_t advance(std::uint64_t base, std::uint64_t count, std::uint64_t pitch);
inline std::uint64_t volume(const Region& region) { return region.row_bytes * region.rows * region.slices; }
/// OpenCL's pitches for that region, in which 0 means packed. Throws `if_short` unless they hold it.
Layout pitches_for(const Region& region, std::uint64_t row_pitch, std::uint64_t slice_pitch,
                   cl_int if_short = CL_INVALID_VALUE);

/// Addresses in the program's memory.
struct HostSpan {
  HostSpan() = default;
  HostSpan(const void* start, std::uint64_t size) : first(reinterpret_cast<std::uintptr_t>(start)), end(first + size) {}
  static HostSpan everything() { return {nullptr, UINTPTR_MAX}; }

  bool empty() const { return first == end; }
  bool overlaps(const HostSpan& other) const { return std::max(first, other.first) < std::min(end, other.end); }

  std::uintptr_t first = 0;
  std::uintptr_t end = 0;
};

/// Rows of bytes in host memory.
struct HostBlock {
  HostBlock() = default;
  HostBlock(const void* first, std::uint64_t size) : HostBlock(first, {size}, {0, size, size}) {}
  /// Neither pitch is 0, unless there are no bytes.
  HostBlock(const void* first, const Region& size, const Layout& layout)
      : start(static_cast<std::byte*>(const_cast<void*>(first)) + layout.offset),
        region(size),
        pitches{0, layout.row_pitch, layout.slice_pitch} {}

  explicit operator bool() const { return start != nullptr; }
  /// From its first byte to its last, with the gaps between rows.
  std::span<std::byte> bytes() const;
  HostSpan span() const { return {start, bytes().size()}; }
  std::shared_ptr<std::byte> packed_copy() const;

  std::byte* start = nullptr;
  Region region;
  Layout pitches;
};

}  // namespace clpool::icd
