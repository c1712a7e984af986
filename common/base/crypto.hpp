#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace clpool {

/// The 32 raw bytes of the hash.
std::string sha256(std::string_view bytes);
std::string random_bytes(std::size_t count);

/// Base64 in the alphabet for URLs, without padding.
std::string to_base64(std::string_view bytes);
/// Nothing unless `digits` is exactly what `to_base64` would give.
std::optional<std::string> from_base64(std::string_view digits);

}  // namespace clpool
