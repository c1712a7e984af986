#pragma once

// What every way of running a Work asks of it.

#include <algorithm>
#include <clpool/work.hpp>
#include <optional>

namespace clpool::schedule {

/// Large buffers move in blocks of about this size.
inline constexpr std::uint64_t block_bytes = 16U << 20U;

/// Calls `use(offset, size)` for one block of whole elements after another.
void for_each_block(std::uint64_t begin, std::uint64_t end, std::uint64_t element_size, auto use) {
  const std::uint64_t step = std::max<std::uint64_t>(block_bytes / element_size, 1) * element_size;
  for (auto at = begin; at < end; at += step) use(at, std::min(step, end - at));
}

/// The error of a job's command, with `place` in front in place of the command's number, which means nothing to a user.
Error at_action(const std::string& place, const Error& error);

/// Runs `work`, and throws its errors through `at_action`.
decltype(auto) in_action(const std::string& place, auto work) {
  try {
    return work();
  } catch (const Error& error) {
    throw at_action(place, error);
  }
}

/// Zeros on the device, in the buffer's shape if it is an image.
RawBuffer allocate(const Session& session, const Work::Buffer& buffer);

/// Fills a range with copies of an element of any size.
void fill_elements(List& list, const RawBuffer& range, std::span<const std::byte> element);
std::uint64_t items_in(const Sizes& grid);

/// What the buffer starts with, if that is worth a worker's cache.
std::optional<Content> cacheable_content(const Work::Buffer& buffer);
/// True if no step may write the buffer, or swaps it.
bool is_only_read(const Work& work, const Worksite& site, std::size_t buffer);

}  // namespace clpool::schedule
