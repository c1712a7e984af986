#pragma once

// What the tests of emulated doubles share.

#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <random>

#include "tests/compiler/running.hpp"

namespace clpool::test {

using Doubles = std::vector<double>;

inline wire::CompiledProgram compile_emulated(const std::string& text, bool whole = true) {
  wire::CompileRequest request = compile_request(text);
  wire::Device& device = *request.mutable_device();
  if (!device.fp64()) device.add_extensions("cl_khr_fp64");
  device.set_fp64(true);
  device.set_emulates_f64(true);
  return compile_program(request, whole);
}

/// Any NaN is as good as another.
inline bool same_double(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b) || (std::isnan(a) && std::isnan(b));
}

/// Seeded arguments: first all pairs of some special values, and then random ones that favour the hard cases.
class DoubleSamples {
 public:
  Doubles x, y, z;

  DoubleSamples() {
    using Limits = std::numeric_limits<double>;
    Doubles specials{Limits::quiet_NaN()};
    for (const double size : {0.0,
                              Limits::denorm_min(),
                              Limits::min() - Limits::denorm_min(),
                              Limits::min(),
                              0x1p-149,
                              0x1p-25,
                              0.25,
                              0.5,
                              1 - 0x1p-53,
                              1.0,
                              1 + 0x1p-52,
                              1.5,
                              2.0,
                              2.5,
                              3.0,
                              65520.0,
                              0x1p31,
                              0x1p52,
                              0x1p53 - 1,
                              0x1p63,
                              0x1p64,
                              0x1p128,
                              Limits::max(),
                              Limits::infinity(),
                              0x1.6ac5b262ca1ffp849}) {  // The last is the closest to a multiple of pi/2.
      specials.insert(specials.end(), {size, -size});
    }
    for (const double first : specials)
      for (const double second : specials) add(first, second, specials[random_() % specials.size()]);
    const char* wanted = std::getenv("CLPOOL_DOUBLE_SAMPLES");
    const std::size_t count = wanted ? std::stoul(wanted) : 1 << 15;
    while (x.size() < count || x.size() % group != 0) {
      const double first = number();
      const double second = random_() % 4 == 0 ? near(random_() % 2 == 0 ? first : -first) : number();
      add(first, second, random_() % 2 == 0 ? near(-first * second) : number());
    }
  }

  GridShape grid() const { return line_of(x.size(), group); }

 private:
  static constexpr std::size_t group = 64;

  void add(double first, double second, double third) {
    x.push_back(first);
    y.push_back(second);
    z.push_back(third);
  }

  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

  /// Few bits make ties and exact results, and long runs of them make carries.
  double number() {
    std::uint64_t bits = random_();
    const std::uint64_t last = (std::uint64_t{1} << between(0, 52)) - 1;
    if (const int kind = between(0, 5); kind < 3)
      bits = kind == 0 ? bits | last : kind == 1 ? bits & ~last : bits & (last | 1UL << 63);
    const double fraction = std::bit_cast<double>((bits & ~(0x7ffUL << 52)) | 0x3ffUL << 52);
    static constexpr std::array<std::pair<int, int>, 8> exponents{
        {{-1074, 1023}, {-1074, -1015}, {1015, 1023}, {-160, 130}, {-30, 66}, {-3, 10}, {-3, 4}, {-2, 0}}};
    const auto [low, high] = exponents[random_() % exponents.size()];
    return std::ldexp(fraction, between(low, high));
  }

  double near(double other) {
    const std::uint64_t change = random_() >> between(9, 63);
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(other) ^ (change >> 1));
  }

  std::mt19937_64 random_{13};  // NOLINT(bugprone-random-generator-seed): a failure has to repeat.
};

inline const DoubleSamples& double_samples() {
  static const DoubleSamples samples;
  return samples;
}

/// For each expression, its value at each sample, by one emulated kernel. It has `x`, `y` and `z`, the bits of `x` as
/// the long `n`, and the variables `second` and `whole` for the functions that have two results.
inline std::vector<Doubles> emulate_at_samples(const std::vector<std::string>& expressions) {
  std::string text = R"(
    kernel void k(global const double* xs, global const double* ys, global const double* zs, global double* out) {
      const size_t i = get_global_id(0), count = get_global_size(0);
      const double x = xs[i], y = ys[i], z = zs[i];
      const long n = as_long(x);
      double second;
      int whole;
      ushort halves[1];
  )";
  for (std::size_t row = 0; row < expressions.size(); ++row)
    text += fmt::format("out[{} * count + i] = ({});\n", row, expressions[row]);
  const DoubleSamples& samples = double_samples();
  const auto count = std::ssize(samples.x);
  const BuiltProgram program(compile_emulated(text + "}"), option_proved);
  const RunResult result =
      program.run("k", samples.grid(), {samples.x, samples.y, samples.z, Doubles(expressions.size() * count)});
  const Doubles all = result.arguments[3].as<double>();
  std::vector<Doubles> rows;
  for (auto row = all.begin(); row != all.end(); row += count) rows.emplace_back(row, row + count);
  return rows;
}

}  // namespace clpool::test
