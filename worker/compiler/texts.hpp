#pragma once

#include <algorithm>

#include "common/base/embedded.hpp"

namespace clpool {

std::span<const EmbeddedFile> compiler_texts();

/// One of the files that CMakeLists.txt embeds.
inline std::string_view compiler_text(std::string_view name) {
  return std::ranges::find(compiler_texts(), name, &EmbeddedFile::name)->text;
}

}  // namespace clpool
