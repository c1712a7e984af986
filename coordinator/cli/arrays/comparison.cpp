#include "coordinator/cli/arrays/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "coordinator/cli/arrays/conversion.hpp"

namespace clpool::cli {
namespace {

double canonical_at(Scalar scalar, const std::byte* bytes) {
  const auto value = number_at(scalar, bytes);
  const double least_normal = scalar == Scalar::f16 ? 0x1p-14 : scalar == Scalar::f32 ? 0x1p-126 : 0x1p-1022;
  return std::abs(value) < least_normal ? 0 : value;
}

}  // namespace

Comparison::Comparison(const BufferForm& form, std::optional<double> tolerance)
    : shape_(form.shape),
      mapping_(map_array(array_for(form.element, {}), form.element)),
      tolerance_(tolerance),
      magnitudes_(mapping_.runs.size()) {}

void Comparison::survey(std::span<const std::byte> elements) {
  for (std::size_t i = 0; i < mapping_.runs.size(); ++i) {
    const auto& run = mapping_.runs[i];
    if (!is_real(run.device.scalar)) continue;
    for (auto at = run.device.offset; at < elements.size(); at += mapping_.device_size) {
      for (std::uint64_t lane = 0; lane < run.count; ++lane) {
        const auto value = canonical_at(run.device.scalar, &elements[at + lane * size_of(run.device.scalar)]);
        if (!std::isnormal(value)) continue;
        magnitudes_[i].exponents += std::ilogb(value);
        ++magnitudes_[i].count;
      }
    }
  }
}

std::optional<Comparison::Difference> Comparison::compare(std::span<const std::byte> first,
                                                          std::span<const std::byte> second) {
  const auto size = mapping_.device_size;
  const auto start = std::exchange(compared_, compared_ + first.size() / size);
  if (std::memcmp(first.data(), second.data(), first.size()) == 0) return {};
  for (std::uint64_t element = 0; element < first.size() / size; ++element) {
    for (std::size_t i = 0; i < mapping_.runs.size(); ++i) {
      const auto& run = mapping_.runs[i];
      const auto scalar = run.device.scalar;
      for (std::uint64_t lane = 0; lane < run.count; ++lane) {
        const auto at = element * size + run.device.offset + lane * size_of(scalar);
        if (agree(i, &first[at], &second[at])) continue;
        return Difference{where(start + element, run, lane), number_text_at(scalar, &first[at]),
                          number_text_at(scalar, &second[at]),
                          is_real(scalar) ? std::optional(tolerance_of(scalar)) : std::nullopt};
      }
    }
  }
  return {};
}

bool Comparison::agree(std::size_t run, const std::byte* first, const std::byte* second) {
  const auto scalar = mapping_.runs[run].device.scalar;
  if (!is_real(scalar)) return std::memcmp(first, second, size_of(scalar)) == 0;
  const auto a = canonical_at(scalar, first);
  const auto b = canonical_at(scalar, second);
  if (a == b || (std::isnan(a) && std::isnan(b))) return true;
  identical_ = false;
  // A geometric mean, so that a few huge sentinels do not excuse everything else.
  const auto& [exponents, count] = magnitudes_[run];
  const double typical = count > 0 ? std::exp2(exponents / count) : 0;
  return std::isfinite(a) && std::isfinite(b) &&
         std::abs(a - b) <= tolerance_of(scalar) * std::max({std::abs(a), std::abs(b), typical});
}

double Comparison::tolerance_of(Scalar scalar) const {
  if (!is_real(scalar)) return 0;
  return tolerance_.value_or(scalar == Scalar::f16 ? 1e-2 : scalar == Scalar::f32 ? 1e-4 : 1e-10);
}

double Comparison::tolerance() const {
  double loosest = 0;
  for (const auto& run : mapping_.runs) loosest = std::max(loosest, tolerance_of(run.device.scalar));
  return loosest;
}

std::string Comparison::where(std::uint64_t element, const Mapping::Run& run, std::uint64_t lane) const {
  Shape index(shape_.size());
  for (auto axis = shape_.size(); axis-- > 0; element /= shape_[axis]) index[axis] = element % shape_[axis];
  return fmt::format("[{}]{}{}{}", fmt::join(index, ", "), run.field.empty() ? "" : ".", run.field,
                     run.count > 1 ? fmt::format("[{}]", lane) : "");
}

}  // namespace clpool::cli
