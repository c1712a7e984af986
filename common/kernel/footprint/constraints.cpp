#include "common/kernel/footprint/constraints.hpp"

#include <algorithm>
#include <numeric>

namespace clpool::footprint {

void Constraints::reset(std::size_t atoms) {
  if (atoms_.size() < atoms) atoms_.resize(atoms);
  narrowings_.clear();
  facts_.clear();
  exact_ = true;
}

LinearForm Constraints::introduce(Atom atom, const Interval& range, bool enumerated) {
  if (!LinearForm::atom_limits.holds(range)) return LinearForm::wild();
  atoms_[atom] = {range, enumerated};
  return range.is_point() ? LinearForm(range.low) : LinearForm::of_atom(atom);
}

void Constraints::define(const LinearForm& at_least_zero) {
  if (!at_least_zero.is_wild() && facts_.size() < max_facts) facts_.push_back({at_least_zero, false});
}

bool Constraints::assume(const LinearForm& at_least_zero) {
  const Interval now = bounds(at_least_zero);
  if (now.low >= 0) return true;
  if (now.high < 0) return false;
  if (!is_enumerated(at_least_zero)) exact_ = false;
  if (at_least_zero.is_wild()) return true;

  const Wide slack = box(at_least_zero).high;
  std::int64_t common_factor = 0;
  for (const LinearForm::Term& term : at_least_zero.terms()) {
    narrow(term, slack);
    common_factor = std::gcd(common_factor, term.factor);
  }
  if (box(at_least_zero).low >= 0) return true;
  if (facts_.size() < max_facts) {
    facts_.push_back({at_least_zero.whole_multiples(common_factor), true});
  } else {
    exact_ = false;
  }
  return true;
}

// A term can fall short of its highest value by no more than the whole form can spare.
void Constraints::narrow(const LinearForm::Term& term, Wide slack) {
  Interval& range = atoms_[term.atom].range;
  const Wide steps = floor_divide(slack, magnitude(term.factor));
  if (steps >= range.high - range.low) return;
  narrowings_.push_back({range, term.atom});
  if (term.factor > 0) {
    range.low = range.high - steps;
  } else {
    range.high = range.low + steps;
  }
}

void Constraints::restore(const Mark& mark) {
  for (; narrowings_.size() > mark.narrowings; narrowings_.pop_back()) {
    atoms_[narrowings_.back().atom].range = narrowings_.back().before;
  }
  while (facts_.size() > mark.facts) facts_.pop_back();
  exact_ = mark.exact;
}

Interval Constraints::box(const LinearForm& form) const {
  if (form.is_wild()) return {-power_of_two(126), power_of_two(126)};
  Interval sum{form.constant(), form.constant()};
  for (const auto& [factor, atom] : form.terms()) {
    const Interval& values = range(atom);
    sum.low += factor * (factor > 0 ? values.low : values.high);
    sum.high += factor * (factor > 0 ? values.high : values.low);
  }
  return sum;
}

// Adding a positive multiple of a fact can only raise a form, so any bound of the sum is a bound of the form. Each
// fact, innermost first, is used to cancel one atom if that helps.
Wide Constraints::highest(LinearForm form) const {
  Wide best = box(form).high;
  for (auto fact = facts_.rbegin(); fact != facts_.rend() && !form.is_constant(); ++fact) {
    const auto terms = fact->at_least_zero.terms();
    for (auto pivot = terms.rbegin(); pivot != terms.rend(); ++pivot) {
      const std::int64_t factor = form.factor(pivot->atom);
      if (factor == 0 || (factor > 0) == (pivot->factor > 0) || factor % pivot->factor != 0) continue;
      const LinearForm raised = form.plus(fact->at_least_zero, -factor / pivot->factor);
      const Wide bound = box(raised).high;
      if (bound > best || (bound == best && !fact->is_guard)) continue;
      best = bound;
      form = raised;
      break;
    }
  }
  return best;
}

Interval Constraints::bounds(const LinearForm& form) const {
  if (facts_.empty() || form.terms().size() < 2) return box(form);
  const Wide high = highest(form);
  // The ends can cross only where no item gets, and there any answer is right.
  return {std::min(high, -highest(form.times(-1))), high};
}

bool Constraints::within(const LinearForm& form, const Interval& limits) const {
  const Interval rough = box(form);
  return (rough.high <= limits.high || highest(form) <= limits.high) &&
         (rough.low >= limits.low || -highest(form.times(-1)) >= limits.low);
}

bool Constraints::is_enumerated(const LinearForm& form) const {
  return !form.is_wild() &&
         std::ranges::all_of(form.terms(), [&](const LinearForm::Term& term) { return atoms_[term.atom].enumerated; });
}

bool Constraints::is_narrowed(Atom atom) const {
  return std::ranges::any_of(narrowings_, [&](const Narrowing& narrowing) { return narrowing.atom == atom; });
}

}  // namespace clpool::footprint
