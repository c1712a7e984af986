#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace clpool::footprint {

/// Holds any OpenCL integer, and within the limits below any sum that a LinearForm makes of them.
using Wide = __int128;

constexpr Wide power_of_two(unsigned exponent) { return Wide{1} << exponent; }
constexpr Wide magnitude(Wide value) { return value < 0 ? -value : value; }

/// `divisor` is positive.
constexpr Wide floor_divide(Wide dividend, Wide divisor) {
  if (divisor == 1) return dividend;
  return (dividend < 0 ? dividend - divisor + 1 : dividend) / divisor;
}

/// Both ends included.
struct Interval {
  Wide low = 0;
  Wide high = 0;

  bool is_point() const { return low == high; }
  bool holds(const Interval& other) const { return low <= other.low && other.high <= high; }
  bool operator==(const Interval&) const = default;

  /// `bits` is 1 to 64.
  static constexpr Interval of_type(unsigned bits, bool is_signed) {
    return is_signed ? Interval{-power_of_two(bits - 1), power_of_two(bits - 1) - 1}
                     : Interval{0, power_of_two(bits) - 1};
  }
};

/// Names a quantity that differs among items or iterations: an id, a loop counter, or a result that is not linear.
using Atom = std::uint32_t;

/// constant + the sum of factor * atom, exactly. A result past the limits is "wild": it may be any integer.
class LinearForm {
 public:
  static constexpr std::size_t max_terms = 8;
  static constexpr Wide max_factor = power_of_two(58);
  static constexpr Wide max_constant = power_of_two(66);
  static constexpr Interval atom_limits{-power_of_two(65), power_of_two(65)};

  struct Term {
    std::int64_t factor;
    Atom atom;
  };

  explicit LinearForm(Wide constant = 0) : constant_(constant), wild_(magnitude(constant) > max_constant) {}
  static LinearForm wild() { return LinearForm(max_constant + 1); }
  static LinearForm of_atom(Atom atom) {
    LinearForm form;
    form.terms_[form.size_++] = {1, atom};
    return form;
  }

  bool is_wild() const { return wild_; }
  bool is_constant() const { return size_ == 0 && !wild_; }
  Wide constant() const { return constant_; }
  /// In order of atom. No factor is zero.
  std::span<const Term> terms() const { return {terms_.data(), size_}; }
  std::int64_t factor(Atom atom) const;

  /// this + scale * other
  LinearForm plus(const LinearForm& other, Wide scale = 1) const;
  LinearForm plus(Wide amount) const;
  LinearForm minus(const LinearForm& other) const { return plus(other, -1); }
  LinearForm times(Wide scale) const { return LinearForm().plus(*this, scale); }
  /// The terms that a positive `divisor` divides, divided by it, and the constant's quotient rounded down.
  LinearForm whole_multiples(Wide divisor) const;

 private:
  Wide constant_;
  bool wild_;
  std::uint32_t size_ = 0;
  std::array<Term, max_terms> terms_;
};

}  // namespace clpool::footprint
