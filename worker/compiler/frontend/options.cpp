#include "worker/compiler/frontend/options.hpp"

#include <algorithm>
#include <array>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/kernel/source.hpp"

namespace clpool {
namespace {

struct KnownOption {
  std::string_view given;
  std::string_view clang;
  std::string_view driver;
};

constexpr std::string_view correct_rounding = "-cl-fp32-correctly-rounded-divide-sqrt";

// The driver is never told that there are no NaNs or infinities: it could then drop a check on an index made from one.
constexpr auto known_options = std::to_array<KnownOption>({
    {"-w", "-w", ""},
    {"-Werror", "-Werror", ""},
    {"-g", "", ""},
    {"-cl-std=CL1.0", "-cl-std=CL1.0", ""},
    {"-cl-std=CL1.1", "-cl-std=CL1.1", ""},
    {"-cl-std=CL1.2", "-cl-std=CL1.2", ""},
    {"-cl-std=CL2.0", "-cl-std=CL3.0", ""},
    {"-cl-std=CL3.0", "-cl-std=CL3.0", ""},
    {"-cl-single-precision-constant", "-cl-single-precision-constant", ""},
    {"-cl-fast-relaxed-math", "-D__FAST_RELAXED_MATH__=1", "-cl-unsafe-math-optimizations"},
    {"-cl-unsafe-math-optimizations", "", "-cl-unsafe-math-optimizations"},
    {"-cl-mad-enable", "", "-cl-mad-enable"},
    {"-cl-no-signed-zeros", "", "-cl-no-signed-zeros"},
    {"-cl-denorms-are-zero", "", "-cl-denorms-are-zero"},
    {correct_rounding, "", correct_rounding},
    {"-cl-finite-math-only", "", ""},
    {"-cl-opt-disable", "", ""},
    {"-cl-kernel-arg-info", "", ""},
    {"-cl-strict-aliasing", "", ""},
    {"-cl-uniform-work-group-size", "", ""},
    {"-cl-no-subgroup-ifp", "", ""},
});

bool is_macro_option(std::string_view option) {
  return option.size() > 2 && (option.starts_with("-D") || option.starts_with("-U")) &&
         option.find_first_of(std::string_view("\n\r\0", 3)) == std::string_view::npos;
}

/// The driver builds linked units as one program, so it gets a relaxation only if every unit allows it, and a stricter
/// option if any unit asks for it.
bool is_for_driver(const wire::Source& source, const KnownOption& option) {
  const auto asks = [&](const wire::Source* unit) {
    return std::ranges::any_of(known_options, [&](const KnownOption& known) {
      return known.driver == option.driver && std::ranges::count(unit->options(), known.given) > 0;
    });
  };
  const auto units = units_of(source);
  return option.driver == correct_rounding ? std::ranges::any_of(units, asks) : std::ranges::all_of(units, asks);
}

}  // namespace

CompilerOptions read_options(const wire::Source& source) {
  CompilerOptions options;
  for (const std::string& option : source.options()) {
    const auto known = std::ranges::find(known_options, option, &KnownOption::given);
    if (known != known_options.end()) {
      if (!known->clang.empty()) options.clang.emplace_back(known->clang);
    } else if (is_macro_option(option)) {
      options.clang.push_back(option);
    } else if (!option.starts_with("-cl-nv-")) {  // Tuning hints, which change no result.
      fail(ErrorKind::build_failed,
           "the build option \"{}\" is not accepted; use -D, -U, -w, -Werror or a standard -cl-* option",
           printable(option));
    }
  }
  for (const KnownOption& known : known_options) {
    const std::string word = fmt::format(" {}", known.driver);
    if (!known.driver.empty() && !options.relaxed.ends_with(word) && is_for_driver(source, known))
      options.relaxed += word;
  }
  return options;
}

}  // namespace clpool
