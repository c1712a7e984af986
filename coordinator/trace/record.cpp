#include "coordinator/trace/record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace clpool::trace {
namespace {

struct RecordHeader {
  Record::Kind kind;
  std::uint32_t text_size;
  std::uint64_t message_size;
  std::uint64_t owner;
  Clock::time_point begin;
  Clock::time_point end;
  std::array<std::uint64_t, 2> numbers;
};

}  // namespace

std::string page_name(std::string_view writer, std::uint64_t page) { return fmt::format("{}.{}", writer, page); }

std::size_t Record::encoded_size() const {
  constexpr std::size_t step = alignof(RecordHeader);
  return (sizeof(RecordHeader) + text.size() + message.size() + step - 1) / step * step;
}

void Record::encode(std::span<std::byte> into) const {
  auto* header = new (into.data())
      RecordHeader{Kind::none, static_cast<std::uint32_t>(text.size()), message.size(), owner, begin, end, numbers};
  std::ranges::copy(message, std::ranges::copy(text, reinterpret_cast<char*>(header + 1)).out);
  std::atomic_ref(header->kind).store(kind, std::memory_order_release);
}

std::optional<Record> Record::take_from(std::string_view& page) {
  RecordHeader header{};
  if (page.size() < sizeof header) return {};
  std::memcpy(&header, page.data(), sizeof header);
  const auto rest = page.substr(sizeof header);
  if (header.kind == Kind::none || header.text_size > rest.size() ||
      header.message_size > rest.size() - header.text_size)
    return {};
  const Record record{.kind = header.kind,
                      .owner = header.owner,
                      .begin = header.begin,
                      .end = header.end,
                      .numbers = header.numbers,
                      .text = rest.substr(0, header.text_size),
                      .message = rest.substr(header.text_size, header.message_size)};
  page.remove_prefix(std::min(page.size(), record.encoded_size()));
  return record;
}

}  // namespace clpool::trace
