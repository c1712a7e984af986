// The emulated math functions against the host's in long double, which has 11 more bits. `-s` shows the worst errors.

#include <algorithm>
#include <numbers>

#include "tests/compiler/doubles.hpp"

namespace clpool::test {
namespace {

using Precise = long double;

struct Approximate {
  std::string expression;
  double bound;  ///< In units of the last place.
  Precise (*expected)(Precise x, Precise y);
  double least_unit = std::numeric_limits<double>::denorm_min();
};

#define WITHIN(bound, expression, ...)                                                              \
  Approximate {                                                                                     \
    expression, bound, [](Precise x, [[maybe_unused]] Precise y) -> Precise { return __VA_ARGS__; } \
  }

constexpr Precise half_turn = std::numbers::pi_v<Precise>;

/// Zeros, infinities and NaNs must be just that, with their signs.
double error_in_units(double result, Precise expected, double least_unit) {
  const auto rounded = static_cast<double>(expected);
  if (std::isnan(result) || std::isnan(expected) || std::isinf(expected) || expected == 0)
    return same_double(result, rounded) ? 0 : INFINITY;
  if (std::isinf(result) && result == rounded) return 0;
  if (std::signbit(result) != std::signbit(expected)) return INFINITY;
  const Precise given = std::isinf(result) ? std::copysign(0x1p1024L, expected) : result;
  const Precise unit = std::max<Precise>(std::ldexp(1.0L, std::ilogb(expected) - 52), least_unit);
  return static_cast<double>(std::abs(given - expected) / unit);
}

void check_approximate(const std::vector<Approximate>& cases) {
  std::vector<std::string> expressions(cases.size());
  std::ranges::transform(cases, expressions.begin(), &Approximate::expression);
  const auto results = emulate_at_samples(expressions);
  const DoubleSamples& at = double_samples();
  for (std::size_t row = 0; row < cases.size(); ++row) {
    const auto& [expression, bound, expected, least_unit] = cases[row];
    Doubles errors(at.x.size());
    for (std::size_t i = 0; i < errors.size(); ++i)
      errors[i] = error_in_units(results[row][i], expected(at.x[i], at.y[i]), least_unit);
    const auto i = std::ranges::max_element(errors) - errors.begin();
    INFO(fmt::format("{} is {:a}, for {:a}, at {:a}, {:a}", expression, results[row][i],
                     static_cast<double>(expected(at.x[i], at.y[i])), at.x[i], at.y[i]));
    CHECK(errors[i] <= bound);
  }
}

Precise sine_pi(Precise x) {
  const Precise rest = std::remainder(x, 2);
  const Precise size = std::min(std::abs(rest), 1 - std::abs(rest));
  return std::copysign(std::sin(size * half_turn), size == 0 ? x : rest);
}

Precise cosine_pi(Precise x) { return std::sin((0.5L - std::abs(std::remainder(x, 2))) * half_turn); }

/// The C library's long double pow gives infinity for an infinite base and an exponent of -2^63.
Precise signed_power(Precise x, Precise y) {
  return std::isinf(x) ? std::pow(static_cast<double>(x), static_cast<double>(y)) : std::pow(x, y);
}

Precise positive_power(Precise x, Precise y) {
  const bool undefined = y == 0 ? x == 0 || std::isinf(x) : x == 1 && std::isinf(y);
  return x < 0 || std::isunordered(x, y) || undefined ? NAN : std::pow(std::abs(x), y);
}

int small_integer(Precise y) {
  return static_cast<int>(std::bit_cast<std::int64_t>(static_cast<double>(y)) >> 40) % 40;
}

Precise integer_root(Precise x, int n) {
  if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;
  return std::copysign(std::pow(std::abs(x), 1.0L / n), n % 2 == 0 ? 1 : x);
}

}  // namespace

// Each bound is OpenCL's, or less.

TEST_CASE("emulated exponentials and logarithms are accurate", "[long][doubles]") {
  check_approximate({WITHIN(3, "exp(x)", std::exp(x)), WITHIN(1, "exp2(x)", std::exp2(x)),
                     WITHIN(3, "exp10(x)", std::pow(10.0L, x)), WITHIN(3, "expm1(x)", std::expm1(x)),
                     WITHIN(1, "log(x)", std::log(x)), WITHIN(1, "log2(x)", std::log2(x)),
                     WITHIN(1, "log10(x)", std::log10(x)), WITHIN(1, "log1p(x)", std::log1p(x))});
}

TEST_CASE("emulated hyperbolic functions are accurate", "[long][doubles]") {
  check_approximate({WITHIN(3, "sinh(x)", std::sinh(x)), WITHIN(3, "cosh(x)", std::cosh(x)),
                     WITHIN(1, "tanh(x)", std::tanh(x)), WITHIN(1, "asinh(x)", std::asinh(x)),
                     WITHIN(1, "acosh(x)", std::acosh(x)), WITHIN(1, "atanh(x)", std::atanh(x))});
}

TEST_CASE("emulated powers and roots are accurate", "[long][doubles]") {
  check_approximate(
      {WITHIN(8, "pow(x, y)", signed_power(x, y)), WITHIN(8, "powr(x, y)", positive_power(x, y)),
       // Results of every size from a base near 1, whose logarithm must then be right to its last bit.
       WITHIN(8, "pow(x, y * 256)", signed_power(x, static_cast<double>(y * 256))),
       WITHIN(1, "pown(x, (int)(as_long(y) >> 40) % 40)", std::pow(x, static_cast<Precise>(small_integer(y)))),
       WITHIN(8, "rootn(x, (int)(as_long(y) >> 40) % 40)", integer_root(x, small_integer(y))),
       WITHIN(1, "cbrt(x)", std::cbrt(x)), WITHIN(1, "rsqrt(x)", 1 / std::sqrt(x)),
       WITHIN(1, "hypot(x, y)", std::hypot(x, y)), WITHIN(1, "degrees(x)", x * 180 / half_turn),
       WITHIN(1, "radians(x)", x / 180 * half_turn)});
}

TEST_CASE("emulated circular functions are accurate, at any size", "[long][doubles]") {
  check_approximate({WITHIN(1, "sin(x)", std::sin(x)), WITHIN(1, "cos(x)", std::cos(x)),
                     WITHIN(1, "tan(x)", std::tan(x)), WITHIN(1, "sincos(x, &second)", std::sin(x)),
                     WITHIN(1, "second", std::cos(x)), WITHIN(1, "sinpi(x)", sine_pi(x)),
                     WITHIN(1, "cospi(x)", cosine_pi(x)), WITHIN(1, "tanpi(x)", sine_pi(x) / cosine_pi(x))});
}

TEST_CASE("emulated inverse circular functions are accurate", "[long][doubles]") {
  check_approximate({WITHIN(1, "asin(x)", std::asin(x)), WITHIN(1, "acos(x)", std::acos(x)),
                     WITHIN(1, "atan(x)", std::atan(x)), WITHIN(1, "atan2(x, y)", std::atan2(x, y)),
                     WITHIN(1, "asinpi(x)", std::asin(x) / half_turn), WITHIN(1, "acospi(x)", std::acos(x) / half_turn),
                     WITHIN(1, "atanpi(x)", std::atan(x) / half_turn),
                     WITHIN(1, "atan2pi(x, y)", std::atan2(x, y) / half_turn)});
}

TEST_CASE("emulated error and gamma functions are accurate", "[long][doubles]") {
  // OpenCL sets no bound for lgamma. Near its zeros the error is that of a result of size 1.
  Approximate log_gamma = WITHIN(1, "lgamma_r(x, &whole)", std::lgamma(x));
  log_gamma.least_unit = 0x1p-52;
  check_approximate({WITHIN(1, "erf(x)", std::erf(x)), WITHIN(8, "erfc(x)", std::erfc(x)),
                     WITHIN(16, "tgamma(x)", std::tgamma(x)), log_gamma,
                     WITHIN(0, "whole",
                            x > 0                                 ? 1
                            : std::isnan(x) || x == std::trunc(x) ? 0
                                                                  : std::copysign(1, sine_pi(x)))});
}

}  // namespace clpool::test
