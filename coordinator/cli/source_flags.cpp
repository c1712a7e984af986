#include "coordinator/cli/source_flags.hpp"

namespace clpool::cli {

void SourceFlags::declare(Command& command) {
  command.repeated("-D", defines_, "NAME[=VALUE]", "Define a macro")
      .repeated("-I", include_folders_, "FOLDER", "Look for includes there")
      .repeated("--option", others_, "OPTION", "Another build option, as in --option=-cl-mad-enable");
}

std::vector<std::string> SourceFlags::words() const {
  std::vector<std::string> words;
  for (const auto& define : defines_) words.insert(words.end(), {"-D", define});
  for (const auto& folder : include_folders_) words.insert(words.end(), {"-I", folder});
  words.insert(words.end(), others_.begin(), others_.end());
  return words;
}

}  // namespace clpool::cli
