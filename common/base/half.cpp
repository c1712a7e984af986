#include "common/base/half.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace clpool {
namespace {

constexpr int half_sign = 0x8000;
constexpr int half_infinity = 0x7c00;
constexpr int half_nan = 0x7e00;
constexpr int half_fraction_bits = 10;
constexpr int half_least_exponent = -14;

}  // namespace

std::uint16_t to_half(double value) {
  const double size = std::abs(value);
  int bits = std::isnan(value) ? half_nan : half_infinity;
  if (size < 65536) {
    const int exponent = std::max(std::ilogb(size), half_least_exponent);
    // The leading one, and a fraction that rounds up, both carry into the exponent's bits.
    bits = ((exponent - half_least_exponent) << half_fraction_bits) +
           static_cast<int>(std::nearbyint(std::ldexp(size, half_fraction_bits - exponent)));
  }
  return static_cast<std::uint16_t>(std::signbit(value) ? bits | half_sign : bits);
}

double from_half(std::uint16_t bits) {
  const int size_bits = bits & ~half_sign;
  const int doublings = std::max((size_bits >> half_fraction_bits) - 1, 0);
  double size =
      std::ldexp(size_bits - (doublings << half_fraction_bits), doublings + half_least_exponent - half_fraction_bits);
  if (size_bits == half_infinity) size = std::numeric_limits<double>::infinity();
  if (size_bits > half_infinity) size = std::numeric_limits<double>::quiet_NaN();
  return (bits & half_sign) != 0 ? -size : size;
}

}  // namespace clpool
