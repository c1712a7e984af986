#include "worker/compiler/analysis/induction.hpp"

#include <algorithm>

namespace clpool::analysis {
namespace {

using wire::Footprint;

/// A term that is a variable plus an invariant, as long as nothing wraps.
struct Shifted {
  struct Wrap {
    IntegerType type;
    Term added_after;
  };
  Term by;
  std::vector<Wrap> wraps;
};

/// A part of a loop's condition that stops one variable.
struct Limit {
  Shifted side;  ///< What is compared.
  Term stop;     ///< The first value of the variable that fails.
  bool from_below;
  bool by_inequality;  ///< Only `stop` itself fails.
};

class InductionFinder {
 public:
  InductionFinder(Terms& terms, Term condition, Term moment)
      : terms_(terms), moment_(moment), counter_(terms.counter()), zero_(terms.constant(0)), one_(terms.constant(1)) {
    constexpr std::size_t max_conjuncts = 16;
    for (std::vector<Term> pending{condition}; !pending.empty();) {
      const Term part = pending.back();
      pending.pop_back();
      if (terms_[part].op == Footprint::BOTH && pending.size() + conjuncts_.size() < max_conjuncts) {
        pending.insert(pending.end(), {terms_[part].b, terms_[part].a});
      } else {
        conjuncts_.push_back(part);
      }
    }
    result_.running = one_;
    result_.exact = iterations_ = zero_;
  }

  void add(const LoopVariable& variable) {
    if (const auto step = step_of(variable)) {
      result_.counted.push_back(after(variable, counter_, *step));
      result_.tested.push_back(*step == zero_ ? variable.first : count_iterations(variable, *step));
    } else {
      result_.tested.push_back(variable.is_pointer ? variable.head : bound_geometric(variable));
      result_.counted.push_back(result_.tested.back());
    }
  }

  Induction finish(const std::vector<LoopVariable>& variables) {
    for (std::size_t i = 0; i < variables.size(); ++i) {
      const auto step = step_of(variables[i]);
      const Term tested = result_.tested[i];
      result_.final.push_back(step ? terms_.select(result_.exact, after(variables[i], iterations_, *step), tested)
                                   : tested);
    }
    return result_;
  }

 private:
  IntegerType type_of(const LoopVariable& variable) const { return terms_[variable.head].type; }
  bool is_invariant(Term term) const { return terms_.predates(term, moment_); }

  Term after(const LoopVariable& variable, Term iterations, Term step) {
    const Term value = terms_.add(variable.first, terms_.multiply(iterations, step));
    return variable.is_pointer ? value : terms_.wrap(value, type_of(variable));
  }

  std::optional<Shifted> as_shifted(Term term, Term variable) {
    constexpr int max_links = 64;
    Shifted shifted{zero_};
    for (int link = 0; link < max_links; ++link) {
      if (term == variable) return shifted;
      Terms::Node node = terms_[term];
      if (node.op == Footprint::ADD && is_invariant(node.a)) std::swap(node.a, node.b);
      if (node.op == Footprint::WRAP) {
        shifted.wraps.push_back({node.type, shifted.by});
      } else if ((node.op == Footprint::ADD || node.op == Footprint::SUBTRACT) && is_invariant(node.b)) {
        shifted.by = terms_.binary(node.op, shifted.by, node.b);
      } else {
        break;
      }
      term = node.a;
    }
    return {};
  }

  std::optional<Term> step_of(const LoopVariable& variable) {
    const auto shifted = as_shifted(variable.next, variable.head);
    const auto narrows = [&](const Shifted::Wrap& wrap) { return wrap.type.bits < type_of(variable).bits; };
    if (!shifted || std::ranges::any_of(shifted->wraps, narrows)) return {};
    return shifted->by;
  }

  std::optional<Limit> limit_in(Term conjunct, Term variable) {
    const bool negated = terms_[conjunct].op == Footprint::NOT;
    const Terms::Node test = terms_[negated ? terms_[conjunct].a : conjunct];
    const bool by_inequality = negated && test.op == Footprint::EQUAL;
    if (test.op != Footprint::LESS && !by_inequality) return {};
    const bool on_left = is_invariant(test.b);
    const auto side = as_shifted(on_left ? test.a : test.b, variable);
    if (!side || (!on_left && !is_invariant(test.a))) return {};
    const bool from_below = on_left != negated;
    Term stop = terms_.subtract(on_left ? test.b : test.a, side->by);
    if (negated && !by_inequality) stop = terms_.add(stop, terms_.constant(from_below ? 1 : -1));
    return Limit{*side, stop, from_below, by_inequality};
  }

  /// That nothing wraps, in the variable or in the test, while the variable goes from its first value to `last`.
  Term never_wraps(const LoopVariable& variable, const Limit& limit, Term last) {
    Term safe = terms_.fits(last, type_of(variable));
    for (const auto& [type, added_after] : limit.side.wraps) {
      const Term added = terms_.subtract(limit.side.by, added_after);
      for (const Term end : {variable.first, last}) safe = terms_.both(safe, terms_.fits(terms_.add(end, added), type));
    }
    return safe;
  }

  /// Adds what the condition says of the counter through this variable, and returns its value at any test.
  Term count_iterations(const LoopVariable& variable, Term step) {
    for (const Term conjunct : conjuncts_) {
      const auto limit = limit_in(conjunct, variable.head);
      if (!limit || variable.is_pointer) continue;
      const bool up = limit->by_inequality ? step == one_ : limit->from_below;
      const Term stride = up ? step : terms_.subtract(zero_, step);
      const Term distance =
          up ? terms_.subtract(limit->stop, variable.first) : terms_.subtract(variable.first, limit->stop);
      const Term last = terms_.add(limit->stop, terms_.add(step, terms_.constant(up ? -1 : 1)));
      const Term reaches_stop =
          limit->by_inequality ? terms_.both(terms_.equal(stride, one_), terms_.negation(terms_.less(distance, zero_)))
                               : terms_.less(zero_, stride);
      const Term safe = terms_.both(reaches_stop, never_wraps(variable, *limit, last));
      const Term in_range = terms_.less(terms_.multiply(counter_, stride), distance);
      result_.running = terms_.both(result_.running, terms_.either(terms_.negation(safe), in_range));
      if (conjuncts_.size() == 1) {
        result_.exact = safe;
        const Term rounded_up = terms_.add(terms_.max(distance, zero_), terms_.subtract(stride, one_));
        iterations_ = terms_.binary(Footprint::DIVIDE, rounded_up, stride);
      }
      const Term moved = terms_.binary(up ? Footprint::MAX : Footprint::MIN, variable.head, variable.first);
      return terms_.select(safe, moved, variable.head);
    }
    return variable.head;
  }

  /// What can be said of a variable that is halved or doubled, as in a reduction's tree.
  Term bound_geometric(const LoopVariable& variable) {
    const Terms::Node change = terms_[terms_.unwrapped(variable.next, type_of(variable).bits)];
    const auto factor = terms_.constant_of(change.b);
    if (change.a != variable.head || !factor || *factor < 1) return variable.head;
    if (change.op == Footprint::DIVIDE || change.op == Footprint::SHIFT_RIGHT) {
      return terms_.min(terms_.max(variable.head, terms_.min(variable.first, zero_)),
                        terms_.max(variable.first, zero_));
    }
    for (const Term conjunct : conjuncts_) {
      const auto limit = limit_in(conjunct, variable.head);
      if (change.op != Footprint::MULTIPLY || !limit || !limit->from_below || limit->by_inequality) continue;
      const Term last = terms_.max(terms_.multiply(terms_.subtract(limit->stop, one_), change.b), variable.first);
      const Term safe = terms_.both(terms_.less(zero_, variable.first), never_wraps(variable, *limit, last));
      return terms_.select(safe, terms_.max(variable.head, variable.first), variable.head);
    }
    return variable.head;
  }

  Terms& terms_;
  Term moment_, counter_, zero_, one_;
  Term iterations_;  ///< Where the result is exact.
  std::vector<Term> conjuncts_;
  Induction result_;
};

}  // namespace

Induction find_induction(Terms& terms, const std::vector<LoopVariable>& variables, Term condition, Term moment) {
  InductionFinder finder(terms, condition, moment);
  for (const LoopVariable& variable : variables) finder.add(variable);
  return finder.finish(variables);
}

}  // namespace clpool::analysis
