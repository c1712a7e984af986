#pragma once

#include <string>
#include <string_view>

namespace clpool {

/// The 32 raw bytes of the hash.
std::string sha256(std::string_view bytes);
std::string random_bytes(std::size_t count);

}  // namespace clpool
