#include "worker/compiler/analysis/survey.hpp"

#include <clang/AST/ParentMap.h>

#include <algorithm>
#include <utility>

#include "worker/compiler/frontend/syntax.hpp"

namespace clpool::analysis {
namespace {

using namespace clang;

/// The name in `name.field.xy`, or null.
const DeclRefExpr* name_at_root(const Expr* place) {
  while (place != nullptr) {
    place = place->IgnoreParens();
    if (const auto* member = dyn_cast<MemberExpr>(place); member != nullptr && !member->isArrow()) {
      place = member->getBase();
    } else if (const auto* lanes = dyn_cast<ExtVectorElementExpr>(place); lanes != nullptr && !lanes->isArrow()) {
      place = lanes->getBase();
    } else {
      break;
    }
  }
  return dyn_cast_or_null<DeclRefExpr>(place);
}

const VarDecl* variable_of(const Stmt* node) {
  const auto* name = dyn_cast_or_null<DeclRefExpr>(node);
  return name == nullptr ? nullptr : dyn_cast<VarDecl>(name->getDecl());
}

const Expr* assigned_place(const Stmt* node) {
  if (const auto* binary = dyn_cast<BinaryOperator>(node)) return binary->isAssignmentOp() ? binary->getLHS() : nullptr;
  const auto* unary = dyn_cast<UnaryOperator>(node);
  return unary != nullptr && unary->isIncrementDecrementOp() ? unary->getSubExpr() : nullptr;
}

const Expr* loaded_place(const Stmt* node) {
  if (const auto* lanes = dyn_cast<ExtVectorElementExpr>(node)) return lanes->isPRValue() ? lanes : nullptr;
  const auto* cast = dyn_cast<CastExpr>(node);
  return cast != nullptr && cast->getCastKind() == CK_LValueToRValue ? cast->getSubExpr() : nullptr;
}

bool orders_its_operands(const Stmt* node) {
  if (const auto* binary = dyn_cast<BinaryOperator>(node)) {
    return binary->isCommaOp() || (binary->isLogicalOp() && !binary->getType()->isVectorType());
  }
  if (const auto* choice = dyn_cast<ConditionalOperator>(node)) return !choice->getCond()->getType()->isVectorType();
  return !isa<Expr>(node);
}

bool mentions(const Stmt* root, const VarDecl* variable, Budget& budget) {
  const auto nodes = nodes_of(root);
  budget.spend(nodes.size());
  return std::ranges::count(nodes, variable, variable_of) > 0;
}

/// As in `a[i] = i++`, where a driver may take another order than the analysis.
bool is_unsequenced(const Stmt* assignment, const VarDecl* variable, const ParentMap& parents, Budget& budget) {
  for (const Stmt* inner = assignment; const Stmt* outer = parents.getParent(inner); inner = outer) {
    budget.spend();
    if (orders_its_operands(outer)) continue;
    bool passed_inner = false;  // A range designator lists one node many times.
    for (const Stmt* other : outer->children()) {
      budget.spend();
      if (other == nullptr || (other == inner && !std::exchange(passed_inner, true))) continue;
      if (mentions(other, variable, budget)) return true;
    }
  }
  return false;
}

bool breaks_structure(const Stmt* node, const ParentMap& parents, Budget& budget) {
  if (isa<LabelStmt>(node)) return true;
  if (isa<SwitchCase>(node)) {
    const Stmt* outer = parents.getParent(node);
    if (isa<SwitchCase>(outer)) return false;
    return !isa<CompoundStmt>(outer) || !isa_and_nonnull<SwitchStmt>(parents.getParent(outer));
  }
  if (!isa<BreakStmt, ContinueStmt, ReturnStmt>(node)) return false;
  for (; node != nullptr && !isa<Expr>(node); node = parents.getParent(node)) budget.spend();
  return node != nullptr;
}

/// A case label can jump past these declarations.
void drop_switch_variables(const Stmt* node, Variables& followed) {
  const auto* choice = dyn_cast<SwitchStmt>(node);
  if (choice == nullptr) return;
  for (const Stmt* statement : choice->getBody()->children()) {
    while (const auto* label = dyn_cast_or_null<SwitchCase>(statement)) statement = label->getSubStmt();
    if (const auto* declarations = dyn_cast_or_null<DeclStmt>(statement)) {
      for (const Decl* declared : declarations->decls()) followed.erase(dyn_cast<VarDecl>(declared));
    }
  }
}

bool may_remove_const(const Stmt* node) {
  if (const auto* member = dyn_cast<MemberExpr>(node)) {
    const auto* field = dyn_cast<FieldDecl>(member->getMemberDecl());
    return field != nullptr && field->getParent()->isUnion() && !lane_type(field->getType())->isArithmeticType();
  }
  if (const auto* reinterpreted = dyn_cast<AsTypeExpr>(node)) return reinterpreted->getType()->isPointerType();
  const auto* cast = dyn_cast<CastExpr>(node);
  if (cast == nullptr || !cast->getType()->isPointerType()) return false;
  const QualType from = cast->getSubExpr()->getType()->getPointeeType(), to = cast->getType()->getPointeeType();
  if (from.isNull()) return cast->getCastKind() == CK_IntegralToPointer;
  if (from.isConstQualified() && !to.isConstQualified()) return true;
  const bool plain_data = lane_type(from)->isArithmeticType() && lane_type(to)->isArithmeticType();
  return !plain_data && from->getCanonicalTypeUnqualified() != to->getCanonicalTypeUnqualified();
}

}  // namespace

FunctionSurvey survey_function(const FunctionDecl& function, Budget& budget) {
  const auto nodes = nodes_of(function.getBody());
  budget.spend(nodes.size());
  const ParentMap parents(function.getBody());
  FunctionSurvey survey;
  survey.structured =
      std::ranges::none_of(nodes, [&](const Stmt* node) { return breaks_structure(node, parents, budget); });

  auto candidates = survey.structured ? variables_of(function) : std::vector<const VarDecl*>();
  candidates.insert(candidates.end(), function.param_begin(), function.param_end());
  for (const VarDecl* variable : candidates) {
    const QualType type = variable->getType();
    const bool is_private = type.getAddressSpace() == LangAS::opencl_private || !type.hasAddressSpace();
    if (!variable->hasLocalStorage() || !is_private || type->isArrayType()) continue;
    // An initialiser that reads its own variable may see what the last iteration left there.
    if (!mentions(variable->getInit(), variable, budget)) survey.followed.insert(variable);
  }

  std::set<const Stmt*> plain_uses;
  for (const Stmt* node : nodes) {
    plain_uses.insert(name_at_root(loaded_place(node)));
    if (const DeclRefExpr* name = name_at_root(assigned_place(node))) {
      if (survey.structured && !is_unsequenced(node, variable_of(name), parents, budget)) plain_uses.insert(name);
    }
    if (!plain_uses.contains(node)) survey.followed.erase(variable_of(node));
    drop_switch_variables(node, survey.followed);
  }
  return survey;
}

Variables assigned_in(const Stmt& statement, Budget& budget) {
  Variables assigned;
  for (const Stmt* node : nodes_of(&statement)) {
    budget.spend();
    if (const VarDecl* variable = variable_of(name_at_root(assigned_place(node)))) assigned.insert(variable);
  }
  return assigned;
}

bool const_holds_in(const FunctionDecl& kernel) {
  return std::ranges::none_of(reachable_from(kernel), [](const FunctionDecl* function) {
    return std::ranges::any_of(nodes_of(function->getBody()), may_remove_const);
  });
}

}  // namespace clpool::analysis
