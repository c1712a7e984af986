// Emulated doubles against the host's, bit for bit.

#include <algorithm>
#include <cfenv>
#include <climits>
#include <functional>

#include "tests/compiler/doubles.hpp"

namespace clpool::test {
namespace {

struct Exact {
  std::string expression;
  std::function<double(double x, double y, double z)> expected;
};

#define EXACT(expression, ...)                                                                                   \
  Exact {                                                                                                        \
    expression, [=]([[maybe_unused]] double x, [[maybe_unused]] double y, [[maybe_unused]] double z) -> double { \
      return __VA_ARGS__;                                                                                        \
    }                                                                                                            \
  }

void check_exact(const std::vector<Exact>& cases) {
  std::vector<std::string> expressions(cases.size());
  std::ranges::transform(cases, expressions.begin(), &Exact::expression);
  const auto results = emulate_at_samples(expressions);
  const DoubleSamples& at = double_samples();
  for (std::size_t row = 0; row < cases.size(); ++row) {
    std::string wrong;
    for (std::size_t i = 0; i < at.x.size() && wrong.empty(); ++i) {
      const double expected = cases[row].expected(at.x[i], at.y[i], at.z[i]);
      if (!same_double(results[row][i], expected))
        wrong = fmt::format("{} is {:a}, not {:a}, at {:a}, {:a}, {:a}", expressions[row], results[row][i], expected,
                            at.x[i], at.y[i], at.z[i]);
    }
    CHECK(wrong == "");  // NOLINT(readability-container-size-empty): this shows it.
  }
}

const std::array<std::pair<std::string, int>, 4> rounding_modes{
    {{"_rte", FE_TONEAREST}, {"_rtz", FE_TOWARDZERO}, {"_rtp", FE_UPWARD}, {"_rtn", FE_DOWNWARD}}};

double in_mode(int mode, const std::function<double()>& compute) {
  std::fesetround(mode);
  const volatile double result = compute();
  std::fesetround(FE_TONEAREST);
  return result;
}

/// The 64 bits of the nearest T.
template <class T>
double saturated_bits(double whole) {
  using Limits = std::numeric_limits<T>;
  const T nearest =
      std::isnan(whole) ? 0 : static_cast<T>(std::clamp<long double>(whole, Limits::min(), Limits::max()));
  return std::bit_cast<double>(static_cast<std::int64_t>(nearest));
}

double rounded_to_half(double x, int mode) {
  if (!std::isfinite(x) || x == 0) return x;
  const int last_place = std::max(std::ilogb(x), -14) - 10;
  const double scaled = std::ldexp(x, -last_place);
  const double nearest = std::ldexp(in_mode(mode, [&] { return std::nearbyint(scaled); }), last_place);
  if (std::abs(nearest) <= 65504) return nearest;
  return std::copysign(mode == FE_TONEAREST || mode == (x > 0 ? FE_UPWARD : FE_DOWNWARD) ? INFINITY : 65504, x);
}

/// The last seven bits of the quotient that `remainder` takes, which are more than the C library gives.
double quotient_bits(double x, double y) {
  if (std::isnan(std::remainder(x, y))) return 0;
  const long double reduced = std::fmod(std::fabsl(x), std::fabsl(y) * 128);
  const int bits =
      std::isinf(y) ? 0 : static_cast<int>(std::lround((reduced - std::remainder(reduced, y)) / std::abs(y))) % 128;
  return std::signbit(x) != std::signbit(y) ? -bits : bits;
}

double lesser(double x, double y) { return std::isnan(x) || y < x ? y : x; }
double greater(double x, double y) { return std::isnan(x) || x < y ? y : x; }

}  // namespace

TEST_CASE("emulated arithmetic is correctly rounded", "[long][doubles]") {
  check_exact({EXACT("x + y", x + y), EXACT("x - y", x - y), EXACT("x * y", x * y), EXACT("x / y", x / y),
               EXACT("-x", -x), EXACT("sqrt(x)", std::sqrt(x)), EXACT("sqrt(x * x)", std::sqrt(x * x)),
               EXACT("x * y / y", x * y / y), EXACT("fma(x, y, z)", std::fma(x, y, z)),
               EXACT("fma(x, z, y)", std::fma(x, z, y))});
}

TEST_CASE("emulated doubles compare and classify as IEEE 754 says", "[long][doubles]") {
  check_exact({EXACT("x < y", x < y), EXACT("x <= y", x <= y), EXACT("x > y", x > y), EXACT("x >= y", x >= y),
               EXACT("x == y", x == y), EXACT("x != y", x != y), EXACT("!x", x == 0), EXACT("(bool)x", x != 0),
               EXACT("x && y", x != 0 && y != 0), EXACT("islessgreater(x, y)", std::islessgreater(x, y)),
               EXACT("isunordered(x, y)", std::isunordered(x, y)), EXACT("isordered(x, y)", !std::isunordered(x, y)),
               EXACT("isnan(x)", std::isnan(x)), EXACT("isinf(x)", std::isinf(x)),
               EXACT("isfinite(x)", std::isfinite(x)), EXACT("isnormal(x)", std::isnormal(x)),
               EXACT("signbit(x)", std::signbit(x))});
}

TEST_CASE("emulated doubles convert in every rounding mode", "[long][doubles]") {
  std::vector cases{
      EXACT("(float)x", static_cast<float>(x)),
      EXACT("as_float((int)n)", std::bit_cast<float>(static_cast<int>(std::bit_cast<long>(x)))),
      EXACT("as_float((int)(n >> 32))", std::bit_cast<float>(static_cast<int>(std::bit_cast<long>(x) >> 32))),
      EXACT("(int)n", static_cast<int>(std::bit_cast<long>(x))),
      EXACT("(uint)n", static_cast<unsigned>(std::bit_cast<long>(x))),
      EXACT("(char)n", static_cast<signed char>(std::bit_cast<long>(x))),
      EXACT("as_double((long)(int)x)", saturated_bits<int>(std::trunc(x))),
      EXACT("as_double((long)(uint)x)", saturated_bits<unsigned>(std::trunc(x))),
      EXACT("as_double((long)convert_char_sat(x))", saturated_bits<signed char>(std::trunc(x))),
      EXACT("as_double((long)convert_ushort_sat(x))", saturated_bits<unsigned short>(std::trunc(x)))};
  for (const auto& [suffix, rounding] : rounding_modes) {
    const int mode = rounding;
    const auto whole = [mode](double x) { return in_mode(mode, [&] { return std::nearbyint(x); }); };
    const auto rounded = [mode]<class T>(auto from, T) { return in_mode(mode, [&] { return static_cast<T>(from); }); };
    cases.insert(cases.end(),
                 {EXACT("convert_float" + suffix + "(x)", rounded(x, 0.0F)),
                  EXACT("convert_double" + suffix + "(n)", rounded(std::bit_cast<std::int64_t>(x), 0.0)),
                  EXACT("convert_double" + suffix + "((ulong)n)",
                        rounded(static_cast<long double>(std::bit_cast<std::uint64_t>(x)), 0.0)),
                  EXACT("as_double((long)convert_int_sat" + suffix + "(x))", saturated_bits<int>(whole(x))),
                  EXACT("as_double(convert_long_sat" + suffix + "(x))", saturated_bits<std::int64_t>(whole(x))),
                  EXACT("as_double(convert_ulong" + suffix + "(x))", saturated_bits<std::uint64_t>(whole(x))),
                  EXACT("vstore_half" + suffix + "(x, 0, (half*)halves), vload_half(0, (half*)halves)",
                        rounded_to_half(x, mode))});
  }
  check_exact(cases);
}

TEST_CASE("the functions that have exact results give them when emulated", "[long][doubles]") {
  const auto exponent = [](double x) { return std::isfinite(x) && x != 0 ? std::ilogb(x) + 1 : 0; };
  const auto smooth = [](double t) { return t * t * (3 - 2 * t); };
  check_exact({EXACT("floor(x)", std::floor(x)),
               EXACT("ceil(x)", std::ceil(x)),
               EXACT("trunc(x)", std::trunc(x)),
               EXACT("rint(x)", std::nearbyint(x)),
               EXACT("round(x)", std::round(x)),
               EXACT("fabs(x)", std::abs(x)),
               EXACT("copysign(x, y)", std::copysign(x, y)),
               EXACT("fdim(x, y)", std::fdim(x, y)),
               EXACT("fmin(x, y)", lesser(x, y)),
               EXACT("fmax(x, y)", greater(x, y)),
               EXACT("min(x, y)", std::min(x, y)),
               EXACT("max(x, y)", std::max(x, y)),
               EXACT("clamp(x, y, z)", lesser(greater(x, y), z)),
               EXACT("minmag(x, y)", std::abs(x) < std::abs(y)   ? x
                                     : std::abs(y) < std::abs(x) ? y
                                                                 : lesser(x, y)),
               EXACT("maxmag(x, y)", std::abs(x) > std::abs(y)   ? x
                                     : std::abs(y) > std::abs(x) ? y
                                                                 : greater(x, y)),
               EXACT("sign(x)", std::isnan(x) ? 0
                                : x == 0      ? x
                                              : std::copysign(1, x)),
               EXACT("step(x, y)", y < x ? 0 : 1),
               EXACT("mix(x, y, z)", x + (y - x) * z),
               EXACT("mad(x, y, z)", x * y + z),
               EXACT("smoothstep(x, y, z)", smooth(lesser(greater((z - x) / (y - x), 0), 1))),
               EXACT("nextafter(x, y)", std::nextafter(x, y)),
               EXACT("nan((ulong)n)", NAN),
               EXACT("logb(x)", std::logb(x)),
               EXACT("ilogb(x)", std::isnan(x) ? INT_MAX
                                 : x == 0      ? INT_MIN
                                               : std::ilogb(x)),
               EXACT("ldexp(y, (int)n % 2200)", std::ldexp(y, static_cast<int>(std::bit_cast<long>(x)) % 2200)),
               EXACT("ldexp(y, (int)n)", std::ldexp(y, static_cast<int>(std::bit_cast<long>(x)))),
               EXACT("frexp(x, &whole)", std::ldexp(x, -exponent(x))),
               EXACT("whole", exponent(x)),
               EXACT("modf(x, &second)", std::modf(x, &y)),
               EXACT("second", std::trunc(x)),
               EXACT("fract(x, &second)",
                     std::isinf(x) || x == 0 ? std::copysign(0, x) : std::min(x - std::floor(x), 1 - 0x1p-53)),
               EXACT("second", std::floor(x)),
               EXACT("fmod(x, y)", std::fmod(x, y)),
               EXACT("remainder(x, y)", std::remquo(x, y, std::array<int, 1>{}.data())),
               EXACT("remquo(x, y, &whole), whole", quotient_bits(x, y))});
}

}  // namespace clpool::test
