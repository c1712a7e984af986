#include "worker/compiler/doubles/library.hpp"

#include <clang/Basic/CharInfo.h>
#include <llvm/ADT/StringExtras.h>

#include <map>
#include <set>
#include <vector>

#include "worker/compiler/texts.hpp"

namespace clpool {
namespace {

std::set<std::string_view> library_names_in(llvm::StringRef text) {
  const auto is_letter = [](char letter) { return clang::isAsciiIdentifierContinue(letter); };
  std::set<std::string_view> names;
  while (!(text = text.drop_until(is_letter)).empty()) {
    const llvm::StringRef word = text.take_while(is_letter);
    for (const char* prefix : {"f64_", "ext_", "fit_"})
      if (word.startswith_insensitive(prefix)) names.insert(word);
    text = text.drop_front(word.size());
  }
  return names;
}

struct F64Library {
  F64Library() {
    for (const char* file : {"f64_arithmetic.cl", "f64_constants.cl", "f64_functions.cl"}) {
      for (const llvm::StringRef paragraph : llvm::split(compiler_text(file), "\n\n")) {
        std::string& code = paragraphs.emplace_back();
        for (const llvm::StringRef line : llvm::split(paragraph, '\n'))
          if (const llvm::StringRef kept = line.split("//").first.rtrim(); !kept.empty()) code += kept.str() + '\n';
        for (const std::string_view name : library_names_in(code)) definitions.emplace(name, paragraphs.size() - 1);
      }
    }
  }

  std::vector<std::string> paragraphs;  ///< Without comments. Each needs only earlier ones.
  std::map<std::string, std::size_t, std::less<>> definitions;
};

const F64Library& f64_library() {
  static const F64Library library;
  return library;
}

}  // namespace

bool is_in_f64_library(std::string_view name) { return f64_library().definitions.contains(name); }

std::string f64_library_for(std::string_view text, bool interpreted) {
  const auto& [paragraphs, definitions] = f64_library();
  std::vector<bool> needed(paragraphs.size());
  const auto note_uses = [&](std::string_view user) {
    for (const std::string_view name : library_names_in(user))
      if (const auto found = definitions.find(name); found != definitions.end()) needed[found->second] = true;
  };
  note_uses(text);
  std::string chosen;
  for (std::size_t index = paragraphs.size(); index-- > 0;) {
    if (!needed[index]) continue;
    note_uses(paragraphs[index]);
    chosen.insert(0, paragraphs[index]);
  }
  if (!interpreted || chosen.empty()) return chosen;
  // Oclgrind's optimiser would turn negations and shifts into abs and rotate instructions that its interpreter lacks.
  return "#pragma push_macro(\"CLP_INLINE\")\n#undef CLP_INLINE\n#define CLP_INLINE static\n"
         "#pragma clang optimize off\n" +
         chosen + "#pragma clang optimize on\n#pragma pop_macro(\"CLP_INLINE\")\n";
}

}  // namespace clpool
