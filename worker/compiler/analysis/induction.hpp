#pragma once

#include <vector>

#include "worker/compiler/analysis/terms.hpp"

namespace clpool::analysis {

/// An integer or pointer offset that a loop changes.
struct LoopVariable {
  Term first;  ///< Before the loop.
  Term head;   ///< An unknown that stands for it at the top of an iteration.
  Term next;   ///< At the top of the following one, in terms of the heads.
  bool is_pointer;
};

/// A loop's variables as functions of an iteration counter, where that can be worked out.
struct Induction {
  /// On the counter. It holds in each iteration whose body runs.
  Term running;
  /// Where this holds, `running` holds in no other iteration, unless the body leaves the loop.
  Term exact;
  /// For each variable, its value at the top of that iteration.
  std::vector<Term> counted;
  /// For each variable, its value at any test of the loop's condition, the last one included.
  std::vector<Term> tested;
  /// For each variable, its value at the test that fails.
  std::vector<Term> final;
};

/// `condition`, in terms of the heads, is tested before each iteration. Terms that predate `moment` are invariant.
Induction find_induction(Terms& terms, const std::vector<LoopVariable>& variables, Term condition, Term moment);

}  // namespace clpool::analysis
