#include "common/kernel/footprint/linear_form.hpp"

namespace clpool::footprint {

std::int64_t LinearForm::factor(Atom atom) const {
  for (const Term& term : terms()) {
    if (term.atom == atom) return term.factor;
  }
  return 0;
}

LinearForm LinearForm::plus(const LinearForm& other, Wide scale) const {
  const bool too_large = wild_ || other.wild_ || magnitude(scale) > max_factor;
  LinearForm sum(too_large ? max_constant + 1 : constant_ + scale * other.constant_);
  for (std::uint32_t mine = 0, theirs = 0; !sum.wild_ && (mine < size_ || theirs < other.size_);) {
    const bool mine_next = theirs == other.size_ || (mine < size_ && terms_[mine].atom <= other.terms_[theirs].atom);
    const Atom atom = mine_next ? terms_[mine].atom : other.terms_[theirs].atom;
    Wide total = mine_next ? terms_[mine++].factor : 0;
    if (theirs < other.size_ && other.terms_[theirs].atom == atom) total += scale * other.terms_[theirs++].factor;
    if (total == 0) continue;
    if (sum.size_ == max_terms || magnitude(total) > max_factor) {
      sum = wild();
    } else {
      sum.terms_[sum.size_++] = {static_cast<std::int64_t>(total), atom};
    }
  }
  return sum;
}

LinearForm LinearForm::plus(Wide amount) const {
  if (wild_ || magnitude(constant_ + amount) > max_constant) return wild();
  LinearForm sum = *this;
  sum.constant_ += amount;
  return sum;
}

LinearForm LinearForm::whole_multiples(Wide divisor) const {
  if (wild_) return wild();
  LinearForm quotient(floor_divide(constant_, divisor));
  for (const Term& term : terms()) {
    if (term.factor % divisor != 0) continue;
    quotient.terms_[quotient.size_++] = {static_cast<std::int64_t>(term.factor / divisor), term.atom};
  }
  return quotient;
}

}  // namespace clpool::footprint
