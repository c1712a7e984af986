#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace clpool {

/// A line that starts with `#`.
struct Directive {
  std::string keyword;
  std::string text;   ///< All that follows the keyword.
  std::string macro;  ///< The macro that a `#define` defines.
  /// How an `#include` or the value of a `#define` starts: "a.h" or <a.h> with its delimiters, or a name. Else empty.
  std::string operand;
};

/// The directives of LF-ended text, in order, whatever conditions they stand under.
std::vector<Directive> scan_directives(std::string_view text);

struct PreprocessorToken {
  std::string text;
  bool spaced = false;  ///< A blank or a comment comes before it.
};

/// The tokens of a directive's text.
std::vector<PreprocessorToken> scan_tokens(std::string_view line);

/// The name that a directive's text starts with, and what follows it.
std::pair<std::string_view, std::string_view> split_name(std::string_view line);

/// Whether it is "a.h" or <a.h>.
inline bool is_header_name(std::string_view text) { return text.size() > 2 && (text[0] == '"' || text[0] == '<'); }

}  // namespace clpool
