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
};

}  // namespace clpool
