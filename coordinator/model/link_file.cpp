#include "coordinator/model/link_file.hpp"

#include <sstream>

#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/kernel/source.hpp"

namespace clpool {

std::vector<ListedUnit> read_link_file(const std::filesystem::path& path) {
  const auto refuse = [&](std::string_view problem) {
    fail(ErrorKind::bad_input, "{}: {}; name each unit's file on a line, with its options on the lines after it",
         printable(path.string()), problem);
  };
  const auto folder = path.parent_path();
  std::vector<ListedUnit> units;
  std::istringstream lines(read_file(path, max_source_bytes));
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.empty()) continue;
    if (!line.starts_with('-')) {
      units.push_back({folder / line});
    } else if (units.empty()) {
      refuse("an option comes before the first unit");
    } else {
      units.back().options.push_back(line.starts_with("-I") ? "-I" + (folder / line.substr(2)).string() : line);
    }
  }
  if (units.empty()) refuse("it lists no unit");
  return units;
}

std::string link_file_text(std::span<const ListedUnit> units, const std::filesystem::path& folder) {
  const auto from_folder = [inside = (folder / "").string()](const std::string& path) {
    if (path.find_first_of("\r\n") != std::string::npos)
      fail(ErrorKind::bad_input, "a link file cannot name {}, which has a line break; rename it", printable(path));
    return path.starts_with(inside) ? path.substr(inside.size()) : path;
  };
  std::string text;
  for (const auto& [file, options] : units) {
    text += from_folder(file.string()) + '\n';
    for (const auto& word : options)
      text += (word.starts_with("-I") ? "-I" + from_folder(word.substr(2)) : word) + '\n';
    text += '\n';
  }
  return text;
}

}  // namespace clpool
