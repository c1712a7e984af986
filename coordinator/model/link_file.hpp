#pragma once

// A link file lists the translation units of one program, so that a worker's owner can review and allow it. It has one
// word on each line. A line that starts with "-" is a build option of the unit above it, and any other names a unit's
// file. Paths start from the link file's folder.

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace clpool {

inline constexpr std::string_view link_file_extension = ".cllink";

struct ListedUnit {
  std::filesystem::path file;
  std::vector<std::string> options;
};

std::vector<ListedUnit> read_link_file(const std::filesystem::path& path);
/// For a link file in `folder`. What lies under that folder is named so that the whole can be copied elsewhere.
std::string link_file_text(std::span<const ListedUnit> units, const std::filesystem::path& folder);

}  // namespace clpool
