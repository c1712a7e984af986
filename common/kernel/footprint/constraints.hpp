#pragma once

#include <vector>

#include "common/kernel/footprint/linear_form.hpp"

namespace clpool::footprint {

/// What is known of the atoms at one point in a kernel: a range for each, and linear facts that relate several.
class Constraints {
 public:
  struct Fact {
    LinearForm at_least_zero;
    bool is_guard;  ///< It selects items. Otherwise it holds for all of them, by an atom's definition.
  };
  struct Mark {
    std::size_t narrowings;
    std::size_t facts;
    bool exact;
  };

  /// Forgets everything, but keeps the memory.
  void reset(std::size_t atoms);
  /// `enumerated` says that the atom really takes each value of its range.
  LinearForm introduce(Atom atom, const Interval& range, bool enumerated = false);
  void define(const LinearForm& at_least_zero);
  /// Leaves only the cases where the form is at least zero. False if there are none.
  bool assume(const LinearForm& at_least_zero);
  /// Notes a guard that cannot be expressed.
  void lose_exactness() { exact_ = false; }

  Mark mark() const { return {narrowings_.size(), facts_.size(), exact_}; }
  void restore(const Mark& mark);

  /// Bounds by the atoms' ranges alone. Those of a wild form hold every type's range, and more.
  Interval box(const LinearForm& form) const;
  /// Bounds by the facts as well.
  Interval bounds(const LinearForm& form) const;
  bool within(const LinearForm& form, const Interval& limits) const;

  /// Whether every case that the ranges and facts allow really occurs.
  bool exact() const { return exact_; }
  const Interval& range(Atom atom) const { return atoms_[atom].range; }
  bool is_enumerated(const LinearForm& form) const;
  bool is_narrowed(Atom atom) const;
  std::span<const Fact> facts() const { return facts_; }

 private:
  static constexpr std::size_t max_facts = 32;

  struct AtomState {
    Interval range;
    bool enumerated;
  };
  struct Narrowing {
    Interval before;
    Atom atom;
  };

  Wide highest(LinearForm form) const;
  void narrow(const LinearForm::Term& term, Wide slack);

  std::vector<AtomState> atoms_;
  std::vector<Narrowing> narrowings_;
  std::vector<Fact> facts_;
  bool exact_ = true;
};

}  // namespace clpool::footprint
