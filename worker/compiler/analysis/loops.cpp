// A loop's body runs first on unknowns and unrecorded, to show how its variables change, and then for a counted
// iteration.

#include <utility>

#include "worker/compiler/analysis/induction.hpp"
#include "worker/compiler/analysis/interpreter.hpp"

namespace clpool::analysis {
namespace {

using namespace clang;

/// Whether `into` gained any.
bool adopt_objects(Value& into, const Value& from) {
  const std::size_t before = into.objects.size();
  into.objects.insert(from.objects.begin(), from.objects.end());
  bool grew = into.objects.size() != before;
  for (std::size_t i = 0; i < into.parts.size(); ++i) grew |= adopt_objects(into.parts[i], from.lane(i));
  return grew;
}

void list_numbers(Value& value, std::vector<Value*>& numbers) {
  if (value.parts.empty()) numbers.push_back(&value);
  for (Value& part : value.parts) list_numbers(part, numbers);
}

}  // namespace

class Interpreter::Loop {
 public:
  Loop(Interpreter& interpreter, const Stmt& statement) : in_(interpreter), terms_(interpreter.terms_) {
    if (const auto* counted = dyn_cast<ForStmt>(&statement)) {
      in_.execute(counted->getInit());
      test_first_ = counted->getCond();
      body_ = counted->getBody();
      advance_ = counted->getInc();
    } else if (const auto* plain = dyn_cast<WhileStmt>(&statement)) {
      test_first_ = plain->getCond();
      body_ = plain->getBody();
    } else {
      test_last_ = llvm::cast<DoStmt>(statement).getCond();
      body_ = llvm::cast<DoStmt>(statement).getBody();
    }
    for (const VarDecl* variable : assigned_in(statement, in_.budget_)) {
      if (in_.state_.variables.contains(variable)) changing_.push_back(variable);
    }
    // In the source's order, so that a footprint does not depend on where Clang allocates.
    std::ranges::sort(changing_, {}, [](const VarDecl* variable) { return variable->getLocation(); });
  }

  void run() {
    const auto* again = test_last_ == nullptr ? nullptr : dyn_cast<IntegerLiteral>(test_last_->IgnoreParenImpCasts());
    if (again != nullptr && again->getValue().isZero()) return run_once();
    State before = std::move(in_.state_);
    const Term moment = terms_.next();
    State head = in_.copy_of(before);
    forget_changes(head);
    const bool recording = std::exchange(in_.recording_, false);
    Iteration probe = iterate(head);
    while (adopt_all_objects(head, probe)) probe = iterate(head);
    in_.recording_ = recording;

    const auto variables = loop_variables(before, head, probe);
    const Induction induction = find_induction(terms_, variables, probe.condition, moment);
    const bool leaves = !probe.breaks.empty() || !probe.returns.empty();
    if (recording) record_iterations(before.scope, head, induction, leaves);
    leave(std::move(head), induction, probe);
  }

 private:
  struct Iteration {
    Term condition;
    State tested;
    State next;
    std::vector<State> breaks;
    std::vector<Return> returns;
  };

  void record_iterations(Scope outer, const State& head, const Induction& induction, bool leaves) {
    State counted = with_numbers(head, induction.counted);
    counted.scope = in_.trace_.guarded(outer, induction.running);
    const Term still_running = terms_.unknown_condition();
    counted.scope =
        in_.trace_.guarded(counted.scope, terms_.either(leaves ? terms_.constant(0) : induction.exact, still_running));
    iterate(counted);

    // The first test's accesses are recorded here, as it runs once more than the body.
    if (test_first_ == nullptr) return;
    in_.state_ = with_numbers(head, induction.tested);
    in_.state_.scope = in_.trace_.guarded(outer, terms_.unknown_condition());
    in_.evaluate(test_first_);
  }

  /// Sets the state of the items that come out of the loop, and notes those that return from within it.
  void leave(State head, const Induction& induction, const Iteration& probe) {
    if (probe.breaks.empty() && test_first_ != nullptr) {
      in_.state_ = with_numbers(head, induction.final);
      test_unrecorded();
    } else {
      in_.state_ = std::move(head);
      forget_changes(in_.state_);
    }
    for (const Return& early : probe.returns) {
      const Term taken = terms_.unknown_condition();
      in_.frame_.returns.push_back(
          {in_.trace_.guarded(in_.state_.scope, taken), in_.forgotten(early.value, in_.frame_.result_type)});
      in_.state_.scope = in_.trace_.guarded(in_.state_.scope, terms_.negation(taken));
    }
  }

  Term test_unrecorded() {
    const bool recording = std::exchange(in_.recording_, false);
    const Term condition = in_.truth(in_.evaluate(test_first_));
    in_.recording_ = recording;
    return condition;
  }

  Iteration iterate(const State& top) {
    Frame& frame = in_.frame_;
    Frame outer = std::exchange(frame, {frame.survey, frame.result_type});
    in_.state_ = in_.copy_of(top);
    Iteration iteration{terms_.constant(1)};
    if (test_first_ != nullptr) {
      iteration.condition = test_unrecorded();
      iteration.tested = in_.copy_of(in_.state_);
      in_.state_.scope = in_.trace_.guarded(in_.state_.scope, iteration.condition);
    }
    in_.execute(body_);
    in_.merge_all(std::exchange(frame.continues, {}));
    in_.execute(advance_);
    in_.execute(test_last_);
    iteration.next = std::move(in_.state_);
    iteration.breaks = std::move(frame.breaks);
    iteration.returns = std::move(frame.returns);
    frame = std::move(outer);
    return iteration;
  }

  /// `do { ... } while (0)`, as macros have it.
  void run_once() {
    const State before = std::move(in_.state_);
    Iteration only = iterate(before);
    in_.state_ = std::move(only.next);
    in_.merge_all(std::move(only.breaks));
    if (only.returns.empty() && in_.state_.scope != Scope::unreachable) in_.state_.scope = before.scope;
    std::ranges::move(only.returns, std::back_inserter(in_.frame_.returns));
  }

  void forget_changes(State& state) {
    for (const VarDecl* variable : changing_) {
      state.variables[variable] = in_.forgotten(state.variables[variable], variable->getType());
    }
  }

  /// Lets the pointers at the top point wherever the iteration left them. True if that is news.
  bool adopt_all_objects(State& head, const Iteration& iteration) {
    bool grew = false;
    const auto adopt = [&](const State& state) {
      if (state.scope == Scope::unreachable) return;
      for (const VarDecl* variable : changing_) {
        grew |= adopt_objects(head.variables[variable], state.variables.at(variable));
      }
    };
    adopt(iteration.tested);
    adopt(iteration.next);
    std::ranges::for_each(iteration.breaks, adopt);
    return grew;
  }

  std::vector<Value*> numbers_of(State& state) const {
    std::vector<Value*> numbers;
    for (const VarDecl* variable : changing_) list_numbers(state.variables.at(variable), numbers);
    return numbers;
  }

  std::vector<LoopVariable> loop_variables(State& before, State& head, Iteration& probe) const {
    const auto firsts = numbers_of(before), heads = numbers_of(head);
    const auto nexts = probe.next.scope == Scope::unreachable ? heads : numbers_of(probe.next);
    if (firsts.size() != heads.size() || nexts.size() != heads.size()) throw GaveUp{};
    std::vector<LoopVariable> variables;
    for (std::size_t i = 0; i < heads.size(); ++i) {
      if (heads[i]->term == Term::none) continue;
      variables.push_back({firsts[i]->term, heads[i]->term, nexts[i]->term, !heads[i]->objects.empty()});
    }
    return variables;
  }

  State with_numbers(const State& head, const std::vector<Term>& values) const {
    State state = in_.copy_of(head);
    auto value = values.begin();
    for (Value* number : numbers_of(state)) {
      if (number->term != Term::none) number->term = *value++;
    }
    return state;
  }

  Interpreter& in_;
  Terms& terms_;
  const Expr* test_first_ = nullptr;
  const Stmt* body_ = nullptr;
  const Expr* advance_ = nullptr;
  const Expr* test_last_ = nullptr;
  std::vector<const VarDecl*> changing_;
};

void Interpreter::execute_loop(const Stmt& loop) { Loop(*this, loop).run(); }

}  // namespace clpool::analysis
