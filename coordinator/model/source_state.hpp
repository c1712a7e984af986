#pragma once

#include <clpool/source.hpp>

#include "proto/kernel.pb.h"

namespace clpool {

struct Source::State {
  wire::Source bundle;
  std::string digest;
  std::string allow_hint;                              ///< What would follow `clpool allow`.
  std::filesystem::path path;                          ///< Absolute. Empty for a source from text.
  std::vector<std::filesystem::path> include_folders;  ///< Absolute.
  std::vector<Source> units;                           ///< What it was linked from, if more than one.
};

/// One spelling for each place, so that a file is known again when it is typed another way. A link to the file itself
/// stays, as its owner may point it at a new version.
std::filesystem::path settled_path(const std::filesystem::path& path);

}  // namespace clpool
