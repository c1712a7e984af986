#pragma once

#include <string>
#include <string_view>

namespace clpool {

/// Writes the template of an `asm` statement anew, if it is PTX that computes only on its operands and on registers
/// that it declares. The first `outputs` of the operands may be written. Otherwise throws `build_failed` with the
/// reason.
std::string register_only_ptx(std::string_view text, unsigned outputs, unsigned operands);

}  // namespace clpool
