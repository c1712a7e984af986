#include "common/kernel/source_scan.hpp"

#include <algorithm>
#include <cctype>

namespace clpool {
namespace {

std::string join_continued_lines(std::string_view text) {
  std::string joined;
  joined.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    // Compilers forgive blanks between the backslash and the line end.
    const auto end = text[i] == '\\' ? text.find_first_not_of(" \t", i + 1) : std::string_view::npos;
    if (end != std::string_view::npos && text[end] == '\n') {
      i = end;
    } else {
      joined += text[i];
    }
  }
  return joined;
}

class DirectiveScanner {
 public:
  explicit DirectiveScanner(std::string_view text) : rest_(text) {}

  std::vector<IncludeDirective> scan() {
    std::vector<IncludeDirective> found;
    for (; !rest_.empty(); skip_line()) {
      skip_blanks();
      if (!rest_.starts_with('#')) continue;
      take(1);
      const auto keyword = identifier();
      if (keyword != "include" && keyword != "define") continue;
      IncludeDirective directive;
      if (keyword == "define") directive = {IncludeDirective::Kind::define, std::string(identifier())};
      directive.operand = operand();
      if (!directive.operand.empty()) found.push_back(std::move(directive));
    }
    return found;
  }

 private:
  std::string_view take(std::size_t count) {
    const auto taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_blanks() {
    while (true) {
      take(rest_.find_first_not_of(" \t\f\v"));
      if (!rest_.starts_with("/*")) return;
      take(rest_.find("*/", 2));
      take(2);
    }
  }

  /// A literal may hold what looks like a comment. An unclosed one ends with its line.
  void skip_literal(char quote) {
    while (!rest_.empty() && rest_[0] != '\n') {
      const char next = take(1)[0];
      if (next == quote) return;
      if (next == '\\') take(1);
    }
  }

  void skip_line() {
    for (skip_blanks(); !rest_.empty(); skip_blanks()) {
      if (rest_.starts_with("//")) take(rest_.find('\n'));
      const auto next = take(1);
      if (next == "\n") return;
      if (next == "\"" || next == "'") skip_literal(next[0]);
    }
  }

  std::string_view identifier() {
    skip_blanks();
    const auto letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    return take(static_cast<std::size_t>(std::ranges::find_if_not(rest_, letter) - rest_.begin()));
  }

  std::string_view operand() {
    skip_blanks();
    if (!rest_.starts_with('"') && !rest_.starts_with('<')) return identifier();
    const auto end = rest_.find_first_of(rest_[0] == '"' ? "\"\n" : ">\n", 1);
    return end == std::string_view::npos || rest_[end] == '\n' ? std::string_view() : take(end + 1);
  }

  std::string_view rest_;
};

}  // namespace

std::vector<IncludeDirective> scan_includes(std::string_view text) {
  return DirectiveScanner(join_continued_lines(text)).scan();
}

}  // namespace clpool
