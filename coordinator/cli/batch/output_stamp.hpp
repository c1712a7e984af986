#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace clpool::cli {

/// What tells that an item's outputs are still the files that it wrote. Each member has a word for each file.
struct OutputStamp {
  std::string times;      ///< Sizes and times of modification.
  std::string inodes;     ///< With their times of change. While these hold, nothing need be read.
  std::string checksums;  ///< They decide once the files have been copied or touched. An older manifest has none.

  /// From the descriptors that they were written through, as by now their names may lead to another program's files.
  static OutputStamp of(std::span<const int> files);

  bool matches(std::span<const std::filesystem::path> paths) const;
};

}  // namespace clpool::cli
