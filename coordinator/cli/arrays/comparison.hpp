#pragma once

#include <span>

#include "coordinator/cli/arrays/mapping.hpp"

namespace clpool::cli {

/// Compares two results for one buffer, block by block. Integers must be equal. Floats are canonical first: subnormals
/// are zero, and all NaNs are one. Two then agree if they differ by at most the tolerance times the larger of them, or
/// times their field's typical size, so that a sum that nearly cancels is not held to digits that it never had.
class Comparison {
 public:
  /// With no `tolerance`, each type has its own.
  Comparison(const BufferForm& form, std::optional<double> tolerance);

  /// Learns typical sizes from the first result. All of it comes before any `compare`.
  void survey(std::span<const std::byte> elements);

  struct Difference {
    std::string where;  ///< Such as "[3, 17].mass".
    std::string first;
    std::string second;
    std::optional<double> tolerance;
  };
  /// The next elements of both results.
  std::optional<Difference> compare(std::span<const std::byte> first, std::span<const std::byte> second);

  /// The loosest that applies; 0 if there are only integers.
  double tolerance() const;
  bool identical() const { return identical_; }

 private:
  struct Magnitudes {
    double exponents = 0;
    double count = 0;
  };

  double tolerance_of(Scalar scalar) const;
  bool agree(std::size_t run, const std::byte* first, const std::byte* second);
  std::string where(std::uint64_t element, const Mapping::Run& run, std::uint64_t lane) const;

  Shape shape_;
  Mapping mapping_;
  std::optional<double> tolerance_;
  std::vector<Magnitudes> magnitudes_;  ///< For each run of the mapping.
  std::uint64_t compared_ = 0;
  bool identical_ = true;
};

}  // namespace clpool::cli
