#include "common/kernel/preprocessor/includes.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "common/base/fail.hpp"
#include "common/kernel/preprocessor/condition.hpp"

namespace clpool::preprocessor {
namespace {

constexpr std::size_t max_followed_directives = 4'000'000;
constexpr std::size_t max_followed_includes = 200'000;
constexpr int max_include_depth = 200;  ///< Clang's own limit, which it reports.

/// "a.h" or <a.h>, or nothing if the tokens are neither.
std::string header_from(const Tokens& tokens) {
  if (!tokens.empty() && tokens[0].text.starts_with('"')) return tokens[0].text;
  if (tokens.empty() || tokens[0].text != "<") return "";
  std::string header;
  for (const auto& [text, spaced] : tokens) {
    header += spaced && !header.empty() ? ' ' + text : text;
    if (text == ">") return header;
  }
  return "";
}

class IncludeFollower {
 public:
  IncludeFollower(std::span<const std::string> options, const UnitFiles& files) : files_(files) {
    for (const std::string& option : options) {
      std::string& text = option_texts_.emplace_back(option.substr(2));
      if (option.starts_with("-U")) macros_.undefine(text, true);
      if (option.starts_with("-D")) macros_.define(text.replace(text.find('='), 1, " "), true);
    }
  }

  void follow(std::uint32_t file, Truth reached, int depth) {
    if (depth > max_include_depth || read_once_.contains(file)) return;
    // Include guards prove nothing in a branch that may not be taken, but with the same macros nothing new is found.
    if (reached == Truth::maybe && !tried_.emplace(file, macros_.version()).second) return;
    std::vector<Conditional> open;
    for (const Directive& directive : files_.directives(file)) {
      count(directives_, max_followed_directives, "directives");
      const std::string& keyword = directive.keyword;
      if (keyword.starts_with("if")) open.push_back({reached});
      if (!open.empty() && (keyword.starts_with("if") || keyword.starts_with("el"))) {
        reached = enter_branch(open.back(), directive);
      } else if (!open.empty() && keyword == "endif") {
        reached = open.back().reached;
        open.pop_back();
      } else if (reached != Truth::no) {
        obey(directive, file, reached, depth);
      }
    }
  }

 private:
  struct Conditional {
    Truth reached;
    Truth taken = Truth::no;  ///< Whether one of its branches so far is.
  };

  static void count(std::size_t& counter, std::size_t limit, std::string_view what) {
    if (++counter <= limit) return;
    fail(ErrorKind::limit, "a kernel source may pass through at most {} {}; give its headers include guards", limit,
         what);
  }

  Truth test(const Directive& directive) {
    if (directive.keyword == "else") return Truth::yes;
    if (!directive.keyword.ends_with("def")) return truth_of(directive.text, macros_);
    const Truth is_defined = truth_of("defined " + std::string(split_name(directive.text).first), macros_);
    return directive.keyword.ends_with("ndef") ? opposite(is_defined) : is_defined;
  }

  /// Gives whether the branch is reached.
  Truth enter_branch(Conditional& conditional, const Directive& directive) {
    const Truth tested = std::min(conditional.reached, opposite(conditional.taken));
    if (tested == Truth::no) return tested;
    const Truth holds = test(directive);
    conditional.taken = std::max(conditional.taken, holds);
    return std::min(tested, holds);
  }

  void obey(const Directive& directive, std::uint32_t file, Truth reached, int depth) {
    const bool surely = reached == Truth::yes;
    if (directive.keyword == "define") macros_.define(directive.text, surely);
    if (directive.keyword == "undef") macros_.undefine(directive.text, surely);
    if (directive.keyword == "pragma" && surely && split_name(directive.text).first == "once") read_once_.insert(file);
    if (directive.keyword != "include") return;
    const auto headers = possible_headers(directive);
    for (const std::string& header : headers) {
      count(includes_, max_followed_includes, "includes");
      const auto included = is_header_name(header) ? files_.include(file, header) : std::nullopt;
      if (included) follow(*included, headers.size() == 1 ? reached : Truth::maybe, depth + 1);
    }
  }

  std::set<std::string> possible_headers(const Directive& directive) {
    if (is_header_name(directive.operand)) return {directive.operand};
    std::set<std::string> headers;
    macros_.for_each_expansion(directive.text, false, [&](const Tokens& tokens) {
      headers.insert(header_from(tokens));
      return true;
    });
    return headers;
  }

  const UnitFiles& files_;
  std::deque<std::string> option_texts_;  ///< The macros point into these.
  Macros macros_;
  std::set<std::uint32_t> read_once_;
  std::set<std::pair<std::uint32_t, std::uint64_t>> tried_;  ///< Files, with the version of the macros at the time.
  std::size_t directives_ = 0;
  std::size_t includes_ = 0;
};

}  // namespace

void follow_includes(std::span<const std::string> options, const UnitFiles& files) {
  IncludeFollower(options, files).follow(0, Truth::yes, 0);
}

}  // namespace clpool::preprocessor
