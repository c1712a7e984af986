#include "coordinator/icd/programs/options.hpp"

#include <cctype>
#include <clpool/source.hpp>

namespace clpool::icd {

std::vector<std::string> option_words(std::string_view options) {
  std::vector<std::string> words(1);
  bool quoted = false;
  for (std::size_t i = 0; i < options.size(); ++i) {
    const char next = options[i];
    if (options.substr(i, 2) == "\\\"") {
      words.back() += options[++i];
    } else if (next == '"') {
      quoted = !quoted;
    } else if (quoted || std::isspace(static_cast<unsigned char>(next)) == 0) {
      words.back() += next;
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

void check_options(const std::vector<std::string>& words) { Source::from_text("", words); }

std::vector<std::string> options_for_linked_units(const std::vector<std::string>& words) {
  std::vector<std::string> kept;
  for (const std::string& word : words) {
    // The first would also define a macro.
    if (word == "-cl-fast-relaxed-math" || word == "-cl-unsafe-math-optimizations")
      kept.emplace_back("-cl-unsafe-math-optimizations");
    if (word == "-cl-denorms-are-zero" || word == "-cl-no-signed-zeros") kept.push_back(word);
  }
  return kept;
}

}  // namespace clpool::icd
