#pragma once

// What a traced process leaves for the `clpool` that collects its trace. It only copies what it has at hand, such as a
// session's messages, so that tracing slows it little. The collector works out the rest.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/fd.hpp"

namespace clpool::trace {

/// Names the folder in which each traced process writes its records, as numbered pages.
inline constexpr const char* spool_variable = "CLPOOL_TRACE_SPOOL";
inline constexpr std::size_t max_page_bytes = 256U << 20U;
/// A page is complete once the next one exists.
std::string page_name(std::string_view writer, std::uint64_t page);

/// What a thread waits for.
enum class Awaited : std::uint64_t { results, credit, build, cache, session, devices, publication };

struct Record {
  enum class Kind : std::uint32_t {
    none,      ///< Where a page's records end.
    process,   ///< `owner` is its id, and `text` its name.
    span,      ///< `owner` is a thread, and `text` the name.
    wait,      ///< `owner` is a thread, and `text` the span around it. `numbers`: an Awaited, and whether it came.
    opened,    ///< From here on `owner` is a session. `text` is the node, and `message` a wire::Device.
    request,   ///< `message` is a wire::Request. `numbers`: the bytes that it writes, and reads.
    reply,     ///< `message` is a wire::Reply.
    list_end,  ///< The oldest list's bytes have all moved. `numbers`: the session's Traffic.
    closed,    ///< `numbers`: the session's Traffic.
  };

  Kind kind = Kind::none;
  std::uint64_t owner = 0;
  Clock::time_point begin;
  Clock::time_point end;
  std::array<std::uint64_t, 2> numbers{};
  std::string_view text;
  std::string_view message;

  std::size_t encoded_size() const;
  /// Into zeroed memory. A record that a kill cuts short is not there at all.
  void encode(std::span<std::byte> into) const;
  /// Removes the first record from `page`, to which the result then points.
  static std::optional<Record> take_from(std::string_view& page);
};

}  // namespace clpool::trace
