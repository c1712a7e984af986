#include "coordinator/schedule/work.hpp"

#include "common/base/fail.hpp"

namespace clpool::schedule {
namespace {

bool may_write_buffer(const Work::Action& action, const Worksite& site, std::size_t buffer) {
  if (const auto* const fill = std::get_if<Work::Fill>(&action.what)) return fill->to.buffer == buffer;
  if (const auto* const copy = std::get_if<Work::Copy>(&action.what)) return copy->to.buffer == buffer;
  const auto& launch = std::get<Work::Launch>(action.what);
  const auto& parameters = site.kernels.at(launch.kernel).signature().parameters;
  for (std::size_t i = 0; i < std::min(parameters.size(), launch.arguments.size()); ++i) {
    const auto* const given = std::get_if<std::size_t>(&launch.arguments[i]);
    if (given != nullptr && *given == buffer && parameters[i].may_write) return true;
  }
  return false;
}

}  // namespace

Error at_action(const std::string& place, const Error& error) {
  std::string_view message = error.what();
  while (message.starts_with("command ") && message.find(": ") != std::string_view::npos) {
    message.remove_prefix(message.find(": ") + 2);
  }
  const Error bare(error.kind(), std::string(message));
  return place.empty() ? bare : bare.within(place);
}

RawBuffer allocate(const Session& session, const Work::Buffer& buffer) {
  return in_action(buffer.place, [&]() -> RawBuffer {
    if (!buffer.image) return session.raw_buffer(buffer.size, {.name = buffer.name});
    if (buffer.image->size_bytes() != buffer.size)
      fail(ErrorKind::bad_range, "an {} does not have {} bytes", to_string(*buffer.image), buffer.size);
    return session.image(*buffer.image, {.name = buffer.name});
  });
}

// A fill takes a pattern of a power of two, up to 128 bytes. Any other element is written once, and then doubled.
void fill_elements(List& list, const RawBuffer& range, std::span<const std::byte> element) {
  constexpr std::size_t max_pattern = 128;
  for (std::size_t size = 1; size <= max_pattern && element.size() % size == 0; size *= 2) {
    if (std::ranges::equal(element.subspan(size), element.first(element.size() - size))) {
      list.fill(range, element.first(size));
      return;
    }
  }
  list.update(range.bytes(0, element.size()), element);
  for (auto done = element.size(); done < range.size_bytes(); done *= 2) {
    const auto size = std::min(done, range.size_bytes() - done);
    list.copy(range.bytes(0, size), range.bytes(done, size));
  }
}

std::uint64_t items_in(const Sizes& grid) {
  std::uint64_t items = 1;
  for (std::uint32_t d = 0; d < grid.dimensions; ++d) items *= grid.values[d];
  return items;
}

std::optional<Content> cacheable_content(const Work::Buffer& buffer) {
  if (!buffer.content || buffer.size < min_cached_bytes) return {};
  return Content(buffer.size, [read = buffer.content](std::uint64_t offset, std::uint64_t size,
                                                      const Content::Take& take) { take(read(offset, size).bytes); });
}

bool is_only_read(const Work& work, const Worksite& site, std::size_t buffer) {
  const auto swaps = [&](const auto& pair) { return pair.first == buffer || pair.second == buffer; };
  const auto writes = [&](const Work::Action& action) { return may_write_buffer(action, site, buffer); };
  return std::ranges::none_of(work.steps, [&](const Work::Step& step) {
    return std::ranges::any_of(step.swaps, swaps) || std::ranges::any_of(step.actions, writes);
  });
}

}  // namespace clpool::schedule
