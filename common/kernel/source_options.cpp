#include "common/kernel/source_options.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool {
namespace {

bool is_compiler_flag(std::string_view word) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '=' || c == '.'; };
  return word == "-w" || word == "-Werror" || word == "-g" ||
         (word.starts_with("-cl-") && std::ranges::all_of(word, plain));
}

std::string macro_name(const std::string& flag, const std::string& value) {
  auto name = value.substr(0, flag == "-D" ? value.find_first_of("=(") : std::string::npos);
  const auto letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 || !std::ranges::all_of(name, letter))
    fail(ErrorKind::bad_input, "{} {} does not start with a macro's name, as in -D RADIUS=3", flag, printable(value));
  if (value.find_first_of(std::string_view("\n\r\0", 3)) != std::string::npos)
    fail(ErrorKind::bad_input, "the value of {} {} must be one line", flag, name);
  return name;
}

}  // namespace

BuildOptions parse_build_options(std::span<const std::string> typed) {
  BuildOptions options;
  // The last word about a macro or a flag decides it, and the order of different ones means nothing.
  std::map<std::string, std::string> by_subject;
  for (std::size_t i = 0; i < typed.size(); ++i) {
    const auto& word = typed[i];
    const auto flag = word.substr(0, 2);
    if (flag != "-D" && flag != "-U" && flag != "-I") {
      if (!is_compiler_flag(word)) {
        fail(ErrorKind::bad_input, "\"{}\" is not an OpenCL build option; use -D, -U, -I, -w, -Werror, -g or -cl-...",
             printable(word));
      }
      by_subject[word.substr(0, word.find('='))] = word;
      continue;
    }
    if (word == flag && ++i == typed.size()) fail(ErrorKind::bad_input, "the build option {} needs a value", flag);
    const auto value = word == flag ? typed[i] : word.substr(2);
    if (flag == "-I") {
      options.include_folders.emplace_back(value);
    } else {
      const bool implies_one = flag == "-D" && value.find('=') == std::string::npos;
      by_subject["-D" + macro_name(flag, value)] = flag + value + (implies_one ? "=1" : "");
    }
  }
  for (auto& [subject, word] : by_subject) options.words.push_back(std::move(word));
  return options;
}

}  // namespace clpool
