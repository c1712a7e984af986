#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace clpool {

struct BuildOptions {
  /// One word each, in one spelling and one order, so that options that mean the same are equal.
  std::vector<std::string> words;
  /// From -I, in the order given. They play no part in a digest.
  std::vector<std::filesystem::path> include_folders;
};

/// Takes options as a compiler does: "-DN=3", or "-D" and "N=3". Throws `bad_input` for any but OpenCL's own.
BuildOptions parse_build_options(std::span<const std::string> typed);

}  // namespace clpool
