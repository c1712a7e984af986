// Control flow, but for loops.

#include <ranges>
#include <utility>

#include "worker/compiler/analysis/analyse.hpp"
#include "worker/compiler/analysis/interpreter.hpp"

namespace clpool::analysis {

using namespace clang;

void Interpreter::run_kernel(const FunctionDecl& kernel) {
  std::vector<Value> arguments;
  for (const ParmVarDecl* parameter : kernel.parameters()) {
    const unsigned index = parameter->getFunctionScopeIndex();
    if (parameter->getType()->isPointerType()) {
      arguments.push_back({terms_.constant(0), {{Object::Kind::parameter, index}}});
    } else {
      arguments.push_back(shaped(parameter->getType(), 0, [&](IntegerType type, std::uint64_t position) {
        return terms_.argument(index, static_cast<std::int64_t>(position), type);
      }));
    }
  }
  state_.scope = Scope::kernel;
  kernel_ = &kernel;
  call(kernel, arguments);
}

Value Interpreter::call(const FunctionDecl& function, std::span<const Value> arguments) {
  if (!surveys_.contains(&function)) surveys_[&function] = survey_function(function, budget_);
  const QualType type = function.getReturnType();
  State caller = std::exchange(state_, {state_.scope});
  Frame caller_frame = std::exchange(frame_, {&surveys_[&function], type});

  if (!frame_.survey->structured) state_.scope = trace_.guarded(state_.scope, terms_.unknown_condition());
  for (unsigned i = 0; i < arguments.size(); ++i) declare(*function.getParamDecl(i), arguments[i]);
  execute(function.getBody());

  Return result{state_.scope, uninitialised(type)};
  for (const auto& [scope, value] : std::views::reverse(frame_.returns)) {
    if (type->isVoidType()) break;
    if (!frame_.survey->structured) {
      result.value = chosen(terms_.unknown_condition(), value, result.value);
    } else if (result.scope == Scope::unreachable) {
      result = {scope, value};
    } else {
      const auto [joined, came_first] = trace_.join(scope, result.scope, budget_);
      result = {joined, chosen(came_first, value, result.value)};
    }
  }
  state_ = std::move(caller);
  frame_ = std::move(caller_frame);
  return result.value;
}

void Interpreter::declare(const VarDecl& variable, const Value& value) {
  if (frame_.survey->followed.contains(&variable)) {
    state_.variables[&variable] = value;
  } else {
    escape(value);
  }
}

void Interpreter::execute(const Stmt* statement) {
  if (statement == nullptr || state_.scope == Scope::unreachable) return;
  const Nesting nesting(*this);
  for (const Expr* step : counter_steps(*statement)) must_not_overflow_.insert(step);
  if (const auto* expression = dyn_cast<Expr>(statement)) {
    evaluate(expression);
  } else if (const auto* declarations = dyn_cast<DeclStmt>(statement)) {
    for (const Decl* declared : declarations->decls()) {
      const auto* variable = dyn_cast<VarDecl>(declared);
      if (variable == nullptr) continue;
      declare(*variable, variable->hasInit() ? evaluate(variable->getInit()) : uninitialised(variable->getType()));
    }
  } else if (const auto* exit = dyn_cast<ReturnStmt>(statement)) {
    Value value = exit->getRetValue() != nullptr ? evaluate(exit->getRetValue()) : uninitialised(frame_.result_type);
    frame_.returns.push_back({state_.scope, std::move(value)});
    if (frame_.survey->structured) state_.scope = Scope::unreachable;
  } else if (!frame_.survey->structured && !isa<AsmStmt>(statement)) {
    // No variable that changes is followed here, so the order of the statements does not matter.
    for (const Stmt* inner : statement->children()) execute(inner);
  } else if (const auto* block = dyn_cast<CompoundStmt>(statement)) {
    execute_block(*block);
  } else if (const auto* test = dyn_cast<IfStmt>(statement)) {
    const auto side = [&](const Stmt* body) { return [this, body] { return execute(body), Value{}; }; };
    branch(truth(evaluate(test->getCond())), side(test->getThen()), side(test->getElse()));
  } else if (const auto* choice = dyn_cast<SwitchStmt>(statement)) {
    execute_switch(*choice);
  } else if (isa<ForStmt, WhileStmt, DoStmt>(statement)) {
    execute_loop(*statement);
  } else if (isa<BreakStmt, ContinueStmt>(statement)) {
    leave_to(isa<BreakStmt>(statement) ? frame_.breaks : frame_.continues);
  } else if (const auto* attributed = dyn_cast<AttributedStmt>(statement)) {
    execute(attributed->getSubStmt());
  } else if (!isa<NullStmt>(statement)) {
    throw GaveUp{};
  }
}

/// The value is that of a statement expression.
Value Interpreter::execute_block(const CompoundStmt& block) {
  Value last;
  for (const Stmt* statement : block.body()) {
    if (state_.scope == Scope::unreachable) break;
    if (const auto* expression = dyn_cast<Expr>(statement)) {
      last = evaluate(expression);
    } else {
      execute(statement);
    }
  }
  for (const Stmt* statement : block.body()) {
    if (const auto* declarations = dyn_cast<DeclStmt>(statement)) {
      for (const Decl* declared : declarations->decls()) state_.variables.erase(dyn_cast<VarDecl>(declared));
    }
  }
  return last;
}

void Interpreter::execute_switch(const SwitchStmt& choice) {
  const QualType type = choice.getCond()->getType();
  const Term selector = evaluate(choice.getCond()).term;
  std::map<const SwitchCase*, Term> matches;
  Term no_match = terms_.constant(1);
  bool has_default = false;
  for (const SwitchCase* label = choice.getSwitchCaseList(); label != nullptr; label = label->getNextSwitchCase()) {
    const auto* valued = dyn_cast<CaseStmt>(label);
    has_default = has_default || valued == nullptr;
    if (valued == nullptr) continue;
    if (valued->caseStmtIsGNURange()) throw GaveUp{};
    const Value value = converted(literal(*valued->getLHS()), valued->getLHS()->getType(), type);
    matches[label] = terms_.equal(selector, value.term);
    no_match = terms_.both(no_match, terms_.negation(matches[label]));
  }

  const State entry = std::exchange(state_, {});
  const auto admit = [&](Term condition) {
    State arrivals = copy_of(entry);
    arrivals.scope = trace_.guarded(entry.scope, condition);
    merge(std::move(arrivals));
  };
  auto outer_breaks = std::exchange(frame_.breaks, {});
  const std::size_t escapes = frame_.returns.size() + frame_.continues.size();
  for (const Stmt* statement : choice.getBody()->children()) {
    while (const auto* label = dyn_cast_or_null<SwitchCase>(statement)) {
      admit(isa<CaseStmt>(label) ? matches.at(label) : no_match);
      statement = label->getSubStmt();
    }
    execute(statement);
  }
  if (!has_default) admit(no_match);
  merge_all(std::exchange(frame_.breaks, std::move(outer_breaks)));
  if (state_.scope != Scope::unreachable && escapes == frame_.returns.size() + frame_.continues.size()) {
    state_.scope = entry.scope;
  }
}

void Interpreter::leave_to(std::vector<State>& destination) { destination.push_back(std::exchange(state_, {})); }

// Latest first, which rejoins the two sides of each branch.
void Interpreter::merge_all(std::vector<State> states) {
  for (State& state : std::views::reverse(states)) merge(std::move(state));
}

}  // namespace clpool::analysis
