#include "common/kernel/preprocessor/condition.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <optional>

namespace clpool::preprocessor {
namespace {

/// Empty if it is not known.
using Number = std::optional<std::int64_t>;

Truth as_truth(Number number) { return !number ? Truth::maybe : *number != 0 ? Truth::yes : Truth::no; }
Number as_number(Truth truth) { return truth == Truth::maybe ? Number() : Number(truth == Truth::yes); }

/// Higher binds tighter. 0 for what is no binary operator.
int precedence_of(std::string_view text) {
  constexpr auto levels = std::to_array<std::string_view>(
      {" || ", " && ", " | ", " ^ ", " & ", " == != ", " < > <= >= ", " << >> ", " + - ", " * / % "});
  const std::string word = ' ' + std::string(text) + ' ';
  const auto found = std::ranges::find_if(levels, [&](auto level) { return level.find(word) != level.npos; });
  return found == levels.end() ? 0 : static_cast<int>(found - levels.begin()) + 1;
}

/// It is wide enough for any result of two 64-bit numbers.
std::optional<__int128> wide_result(std::string_view operation, __int128 a, __int128 b) {
  if (operation == "|") return a | b;
  if (operation == "^") return a ^ b;
  if (operation == "&") return a & b;
  if (operation == "==") return a == b;
  if (operation == "!=") return a != b;
  if (operation == "<") return a < b;
  if (operation == ">") return a > b;
  if (operation == "<=") return a <= b;
  if (operation == ">=") return a >= b;
  if (operation == "+") return a + b;
  if (operation == "-") return a - b;
  if (operation == "*") return a * b;
  if (operation == "/" && b != 0) return a / b;
  if (operation == "%" && b != 0) return a % b;
  if (operation == "<<" && b >= 0 && b < 64) return a << b;
  if (operation == ">>" && b >= 0 && b < 64) return a >> b;
  return {};
}

class ConditionReader {
 public:
  explicit ConditionReader(const Tokens& tokens) : tokens_(tokens) {}

  Truth read() {
    const Number value = conditional(0);
    // All is computed as signed, which differs from C only where a negative number meets an unsigned one.
    return failed_ || next_ != tokens_.size() || (has_unsigned_ && has_negative_) ? Truth::maybe : as_truth(value);
  }

 private:
  static constexpr int max_depth = 200;

  std::string_view peek() const {
    return next_ < tokens_.size() && !failed_ ? tokens_[next_].text : std::string_view();
  }
  bool accept(std::string_view text) {
    const bool found = peek() == text;
    next_ += found ? 1 : 0;
    return found;
  }

  Number conditional(int depth) {
    const Number test = binary(1, depth);
    if (!accept("?")) return test;
    const Number if_true = conditional(depth + 1);
    failed_ |= !accept(":");
    const Number if_false = conditional(depth + 1);
    return !test ? test : *test != 0 ? if_true : if_false;
  }

  Number binary(int least_precedence, int depth) {
    Number left = unary(depth);
    while (precedence_of(peek()) >= least_precedence) {
      const std::string& operation = tokens_[next_++].text;
      left = apply(operation, left, binary(precedence_of(operation) + 1, depth + 1));
    }
    return left;
  }

  Number unary(int depth) {
    failed_ |= depth > max_depth || peek().empty();
    if (failed_) return {};
    if (accept("+")) return unary(depth + 1);
    if (accept("-")) return apply("-", 0, unary(depth + 1));
    if (accept("~")) return apply("-", -1, unary(depth + 1));
    if (accept("!")) return apply("==", 0, unary(depth + 1));
    if (!accept("(")) return operand(tokens_[next_++].text);
    const Number inside = conditional(depth + 1);
    failed_ |= !accept(")");
    return inside;
  }

  Number operand(const std::string& text) {
    const auto first = static_cast<unsigned char>(text[0]);
    if (std::isalpha(first) != 0 || first == '_') return text == "true";
    if (std::isdigit(first) == 0) return {};
    char* end = nullptr;
    const auto value = std::strtoull(text.c_str(), &end, 0);
    const std::string_view suffix = end;
    has_unsigned_ |= suffix.find_first_of("uU") != std::string_view::npos;
    return suffix.find_first_not_of("uUlL") == std::string_view::npos ? narrowed(value) : Number();
  }

  Number apply(std::string_view operation, Number a, Number b) {
    if (operation == "&&") return as_number(std::min(as_truth(a), as_truth(b)));
    if (operation == "||") return as_number(std::max(as_truth(a), as_truth(b)));
    const auto result = a && b ? wide_result(operation, *a, *b) : std::nullopt;
    return result ? narrowed(*result) : Number();
  }

  Number narrowed(__int128 value) {
    has_negative_ |= value < 0;
    const auto narrow = static_cast<std::int64_t>(value);
    return narrow == value ? Number(narrow) : Number();
  }

  const Tokens& tokens_;
  std::size_t next_ = 0;
  bool failed_ = false;
  bool has_unsigned_ = false;
  bool has_negative_ = false;
};

}  // namespace

Truth truth_of(std::string_view condition, Macros& macros) {
  constexpr int most_expansions = 64;
  int expansions = 0;
  Truth agreed = Truth::maybe;
  macros.for_each_expansion(condition, true, [&](const Tokens& tokens) {
    const Truth truth = ConditionReader(tokens).read();
    agreed = expansions == 0 || (truth == agreed && expansions < most_expansions) ? truth : Truth::maybe;
    ++expansions;
    return agreed != Truth::maybe;
  });
  return agreed;
}

}  // namespace clpool::preprocessor
