#pragma once

#include <span>
#include <string_view>

namespace clpool {

/// A file that CMake's `clpool_embed` compiled into the program.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

}  // namespace clpool
