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

  std::vector<Directive> directives() {
    std::vector<Directive> found;
    while (!rest_.empty()) {
      skip_blanks();
      if (rest_.starts_with('#')) {
        found.push_back(directive());
      } else {
        skip_line();
      }
    }
    return found;
  }

  std::vector<PreprocessorToken> tokens() {
    std::vector<PreprocessorToken> found;
    while (true) {
      const std::size_t before = rest_.size();
      skip_blanks();
      if (rest_.empty() || rest_.starts_with("//")) return found;
      const auto start = rest_;
      skip_token();
      found.push_back({std::string(taken_since(start)), start.size() != before});
    }
  }

  std::pair<std::string_view, std::string_view> name_and_rest() {
    const auto name = identifier();
    return {name, rest_};
  }

 private:
  static bool is_letter(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

  Directive directive() {
    take(1);
    Directive read{.keyword = std::string(identifier())};
    const auto start = rest_;
    if (read.keyword == "define") read.macro = identifier();
    if (read.keyword == "define" || read.keyword == "include") read.operand = operand();
    skip_line();
    read.text = taken_since(start);
    if (read.text.ends_with('\n')) read.text.pop_back();
    return read;
  }

  std::string_view taken_since(std::string_view start) const { return start.substr(0, start.size() - rest_.size()); }

  /// To a preprocessor, all of "1.5e+3x.h" is one number.
  void skip_number() {
    for (char last = 0; !rest_.empty(); last = take(1)[0]) {
      const bool is_sign = (rest_[0] == '+' || rest_[0] == '-') && std::string_view("eEpP").find(last) != rest_.npos;
      if (!is_sign && rest_[0] != '.' && !is_letter(rest_[0])) return;
    }
  }

  void skip_token() {
    const auto is_digit_at = [&](std::size_t i) { return i < rest_.size() && rest_[i] >= '0' && rest_[i] <= '9'; };
    if (is_digit_at(rest_[0] == '.' ? 1 : 0)) return skip_number();
    if (!identifier().empty()) return;
    for (const std::string_view symbol : {"...", "##", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}) {
      if (rest_.starts_with(symbol)) return void(take(symbol.size()));
    }
    if (const char first = take(1)[0]; first == '"' || first == '\'') skip_literal(first);
  }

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
    return take(static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_letter) - rest_.begin()));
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

std::vector<Directive> scan_directives(std::string_view text) {
  return DirectiveScanner(join_continued_lines(text)).directives();
}

std::vector<PreprocessorToken> scan_tokens(std::string_view line) { return DirectiveScanner(line).tokens(); }

std::pair<std::string_view, std::string_view> split_name(std::string_view line) {
  return DirectiveScanner(line).name_and_rest();
}

}  // namespace clpool
