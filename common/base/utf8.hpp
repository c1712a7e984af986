#pragma once

#include <filesystem>
#include <string_view>

namespace clpool {

/// Throws unless the text of `file` is UTF-8 without NULs, and names the first line that is not.
void require_utf8(std::string_view text, const std::filesystem::path& file);

}  // namespace clpool
