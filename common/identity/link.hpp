#pragma once

#include <string>
#include <string_view>

#include "proto/roster.pb.h"

namespace clpool {

inline constexpr std::size_t max_link_length = 16 << 10;

/// One word that needs no quoting in a shell.
std::string format_link(wire::Link link);
/// Takes a link as it comes out of a mail or chat: wrapped over lines, in quotes, or after other text.
wire::Link parse_link(std::string_view text);

}  // namespace clpool
