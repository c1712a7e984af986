#include "common/kernel/preprocessor/macros.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "common/base/fail.hpp"

namespace clpool::preprocessor {
namespace {

constexpr std::size_t max_macro_steps = 4'000'000;
constexpr int max_macro_nesting = 200;

/// No directive has this text.
constexpr std::string_view undefined = "\n";
/// For a value that only the worker's compiler knows. It is neither a number nor a name.
constexpr std::string_view unknown_definition = " @";

/// Whether a compiler defines it for some devices or options, or gives it a value of its own.
bool may_be_predefined(std::string_view name) {
  constexpr auto starts = std::to_array<std::string_view>(
      {"cl_", "CL_VERSION_", "CLK_", "FP_", "FLT_", "DBL_", "HALF_", "M_", "__opencl_c_", "__IMAGE_SUPPORT__",
       "__ENDIAN_LITTLE__", "__NV_CL_C_VERSION", "__FAST_RELAXED_MATH__", "__clang", "__has_", "__SIZEOF_", "__STDC",
       "__LINE__", "__COUNTER__"});
  constexpr auto ends = std::to_array<std::string_view>(
      {"CHAR_BIT", "CHAR_MAX", "CHAR_MIN", "SHRT_MAX", "SHRT_MIN", "INT_MAX", "INT_MIN", "LONG_MAX", "LONG_MIN"});
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); }) ||
         std::ranges::any_of(ends, [&](std::string_view end) { return name.ends_with(end); });
}

std::string stringified(const Tokens& tokens) {
  std::string literal = "\"";
  for (const auto& [text, spaced] : tokens) {
    if (spaced && literal.size() > 1) literal += ' ';
    for (const char letter : text) {
      if ((letter == '"' || letter == '\\') && (text[0] == '"' || text[0] == '\'')) literal += '\\';
      literal += letter;
    }
  }
  return literal + '"';
}

struct ParsedMacro {
  explicit ParsedMacro(Tokens tokens) : body(std::move(tokens)) {
    takes_arguments = !body.empty() && body[0].text == "(" && !body[0].spaced;
    if (!takes_arguments) return;
    auto token = body.begin() + 1;
    for (bool named = false; token != body.end() && token->text != ")"; ++token) {
      is_variadic = token->text == "...";
      if (token->text != "," && !named)
        parameters.emplace(is_variadic ? "__VA_ARGS__" : token->text, parameters.size());
      named = token->text != ",";
    }
    body.erase(body.begin(), token == body.end() ? token : token + 1);
  }

  Tokens body;
  std::map<std::string, std::size_t> parameters;  ///< With their positions.
  bool takes_arguments = false;
  bool is_variadic = false;
};

}  // namespace

/// Expands a text once for each way of choosing among the definitions of the macros that it meets.
class Macros::Expansion {
 public:
  Expansion(Macros& macros, bool is_condition) : macros_(macros), is_condition_(is_condition) {}

  Tokens run(const Tokens& tokens) {
    Items items;
    for (const auto& token : tokens) items.push_back({token});
    macros_.count_work(items.size());
    return plain(expand(items, 0));
  }

  /// False once every way has been run.
  bool choose_next() {
    while (!order_.empty()) {
      const auto last = chosen_.find(order_.back());
      if (++last->second < macros_.definitions_of(last->first).size()) return true;
      chosen_.erase(last);
      order_.pop_back();
    }
    return false;
  }

 private:
  struct Item {
    PreprocessorToken token;
    bool is_final = false;    ///< It names a macro and was met in that macro's own expansion, so C never expands it.
    bool ends_macro = false;  ///< No token, but the end of the expansion of the macro that it names.
  };
  using Items = std::vector<Item>;

  static Tokens plain(const Items& items) {
    Tokens tokens;
    for (const Item& item : items) tokens.push_back(item.token);
    return tokens;
  }

  std::string_view definition_of(const std::string& name) {
    const Definitions& all = macros_.definitions_of(name);
    if (all.size() == 1) return all.front();
    const auto [choice, is_new] = chosen_.try_emplace(name, 0);
    if (is_new) order_.push_back(name);
    return all[choice->second];
  }

  /// `pending` has its next token last.
  std::optional<Item> take(Items& pending) {
    for (; !pending.empty() && pending.back().ends_macro; pending.pop_back())
      expanding_.erase(pending.back().token.text);
    if (pending.empty()) return {};
    Item item = std::move(pending.back());
    pending.pop_back();
    macros_.count_work(1 + item.token.text.size() / 16);
    item.is_final |= expanding_.contains(item.token.text);
    return item;
  }

  bool take_if(Items& pending, std::string_view text) {
    auto item = take(pending);
    if (item && item->token.text == text) return true;
    if (item) pending.push_back(std::move(*item));
    return false;
  }

  bool take_operand_of_defined(Items& pending) {
    const bool bracketed = take_if(pending, "(");
    const auto name = take(pending);
    if (bracketed) take_if(pending, ")");
    return name && definition_of(name->token.text) != undefined;
  }

  std::vector<Items> take_arguments(Items& pending, const ParsedMacro& macro) {
    std::vector<Items> arguments(1);
    int open = 0;
    while (auto item = take(pending)) {
      const std::string& text = item->token.text;
      if (text == ")" && open-- == 0) break;
      if (text == "(") ++open;
      if (text == "," && open == 0 && !(macro.is_variadic && arguments.size() == macro.parameters.size())) {
        arguments.emplace_back();
      } else {
        arguments.back().push_back(std::move(*item));
      }
    }
    arguments.resize(macro.parameters.size());
    return arguments;
  }

  Items substitute(const ParsedMacro& macro, const std::vector<Items>& arguments, int depth) {
    const Tokens& body = macro.body;
    const auto argument_at = [&](std::size_t i) {
      const auto found = i < body.size() ? macro.parameters.find(body[i].text) : macro.parameters.end();
      return found != macro.parameters.end() ? &arguments[found->second] : nullptr;
    };
    const auto pastes_at = [&](std::size_t i) { return i < body.size() && body[i].text == "##"; };
    Items result;
    bool has_left_side = false;
    for (std::size_t i = 0; i < body.size(); ++i) {
      if (pastes_at(i)) continue;
      const bool pasted = i > 0 && pastes_at(i - 1);
      const bool spaced = body[i].spaced && !pasted;
      Items part{{body[i]}};
      if (body[i].text == "#" && argument_at(i + 1) != nullptr) {
        part[0].token.text = stringified(plain(*argument_at(++i)));
      } else if (const Items* argument = argument_at(i)) {
        part = pasted || pastes_at(i + 1) ? *argument : expand(*argument, depth + 1);
      }
      for (const Item& item : part) macros_.count_work(item.token.text.size());
      const bool joins = pasted && has_left_side;
      has_left_side = joins || !part.empty();
      if (part.empty()) continue;
      part[0].token.spaced = spaced;
      if (joins) {
        result.back().token.text += part[0].token.text;
        result.back().is_final = false;
      }
      result.insert(result.end(), part.begin() + (joins ? 1 : 0), part.end());
    }
    return result;
  }

  /// Puts the macro's replacement ahead of what is pending. False if the item is no use of a macro.
  bool replace(const Item& item, Items& pending, int depth) {
    const std::string_view definition = item.is_final ? undefined : definition_of(item.token.text);
    if (definition == undefined) return false;
    const ParsedMacro macro(macros_.tokens_of(definition));
    if (macro.takes_arguments && !take_if(pending, "(")) return false;
    Items body =
        substitute(macro, macro.takes_arguments ? take_arguments(pending, macro) : std::vector<Items>(), depth);
    if (!body.empty()) body[0].token.spaced = item.token.spaced;
    expanding_.insert(item.token.text);
    pending.push_back({.token = item.token, .ends_macro = true});
    pending.insert(pending.end(), body.rbegin(), body.rend());
    return true;
  }

  Items expand(const Items& items, int depth) {
    if (depth > max_macro_nesting) {
      fail(ErrorKind::limit, "the macros of an #if or #include may nest at most {} deep; simplify them",
           max_macro_nesting);
    }
    Items pending(items.rbegin(), items.rend());
    Items done;
    while (auto item = take(pending)) {
      if (is_condition_ && item->token.text == "defined") {
        done.push_back({{take_operand_of_defined(pending) ? "1" : "0"}});
      } else if (!replace(*item, pending, depth)) {
        done.push_back(std::move(*item));
      }
    }
    return done;
  }

  Macros& macros_;
  bool is_condition_;
  std::set<std::string> expanding_;
  std::map<std::string, std::size_t> chosen_;
  std::vector<std::string> order_;  ///< The names in `chosen_`, as they were first met.
};

void Macros::define(std::string_view text, bool surely) {
  const auto [name, rest] = split_name(text);
  count_work(text.size() / 64);
  set(std::string(name), rest, surely);
}

void Macros::undefine(std::string_view text, bool surely) {
  set(std::string(split_name(text).first), undefined, surely);
}

void Macros::for_each_expansion(std::string_view text, bool is_condition,
                                const std::function<bool(const Tokens&)>& take) {
  const Tokens tokens = tokens_of(text);
  Expansion expansion(*this, is_condition);
  for (bool more = true; more;) more = take(expansion.run(tokens)) && expansion.choose_next();
}

const Macros::Definitions& Macros::definitions_of(const std::string& name) const {
  static const auto* const never = new Definitions{undefined};
  static const auto* const perhaps = new Definitions{undefined, unknown_definition};
  static const auto* const always = new Definitions{unknown_definition};
  if (const auto found = defined_.find(name); found != defined_.end()) return found->second;
  if (name == "__OPENCL_VERSION__" || name == "__OPENCL_C_VERSION__") return *always;
  return may_be_predefined(name) ? *perhaps : *never;
}

void Macros::set(const std::string& name, std::string_view definition, bool surely) {
  Definitions possible = surely ? Definitions() : definitions_of(name);
  count_work(possible.size());
  if (std::ranges::count(possible, definition) > 0) return;
  possible.push_back(definition);
  defined_[name] = std::move(possible);
  ++version_;
}

Tokens Macros::tokens_of(std::string_view text) {
  count_work(text.size());
  return scan_tokens(text);
}

void Macros::count_work(std::size_t steps) {
  work_ += steps;
  if (work_ <= max_macro_steps) return;
  fail(ErrorKind::limit,
       "the macros in a kernel source's #if and #include lines take more than {} steps to expand; name its includes "
       "in quotes",
       max_macro_steps);
}

}  // namespace clpool::preprocessor
