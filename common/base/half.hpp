#pragma once

#include <cstdint>

namespace clpool {

/// The bits of the nearest IEEE binary16 value, ties to even. Too large a value gives infinity.
std::uint16_t to_half(double value);
double from_half(std::uint16_t bits);

}  // namespace clpool
