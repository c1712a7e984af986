#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace clpool {

/// `text` with control characters escaped, so that it stays one inert line in a log or terminal.
std::string printable(std::string_view text);
/// The same, but keeping line breaks and tabs.
std::string printable_lines(std::string_view text);
/// `word` as a POSIX shell needs it typed.
std::string shell_word(std::string_view word);

std::string hex(std::string_view bytes);
/// Such as "1.5 GiB".
std::string format_bytes(std::uint64_t bytes);
/// `; did you mean "x"?` if one of `known` is near `typed`, and otherwise nothing.
std::string suggestion(std::string_view typed, std::span<const std::string> known);

}  // namespace clpool
