#include "worker/compiler/rewrite/lifetimes.hpp"

#include <clang/Basic/SourceManager.h>

#include "worker/compiler/frontend/syntax.hpp"

namespace clpool {

using namespace clang;

namespace {

/// What `place` is a field or some lanes of, however deeply. With `elements`, also what it is an element of.
const Expr* outermost(const Expr* place, bool elements) {
  while (true) {
    place = place->IgnoreParens();
    const auto* lanes = dyn_cast<ExtVectorElementExpr>(place);
    const Expr* whole = lanes && !lanes->isArrow()           ? lanes->getBase()
                        : elements || isa<MemberExpr>(place) ? enclosing_object(place)
                                                             : nullptr;
    if (!whole) return place;
    place = whole;
  }
}

const VarDecl* variable_at(const Stmt* node) {
  const auto* name = dyn_cast<DeclRefExpr>(node);
  return name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
}

const Expr* operand_of_cast(const Stmt* node, CastKind kind) {
  const auto* cast = dyn_cast<CastExpr>(node);
  return cast && cast->getCastKind() == kind ? cast->getSubExpr() : nullptr;
}

const Expr* addressed_by(const Stmt* node) {
  const auto* unary = dyn_cast<UnaryOperator>(node);
  return unary && unary->getOpcode() == UO_AddrOf ? unary->getSubExpr() : operand_of_cast(node, CK_ArrayToPointerDecay);
}

bool jumps_back(const ASTContext& context, const Stmt& node) {
  const auto* jump = dyn_cast<GotoStmt>(&node);
  return jump && context.getSourceManager().isBeforeInTranslationUnit(jump->getLabel()->getStmt()->getBeginLoc(),
                                                                      jump->getBeginLoc());
}

}  // namespace

std::set<const VarDecl*> exposed_variables(const FunctionDecl& function) {
  std::set<const VarDecl*> exposed;
  std::set<const Stmt*> only_indexed;
  for (const Stmt* node : nodes_of(function.getBody())) {
    if (const auto* element = dyn_cast<ArraySubscriptExpr>(node)) only_indexed.insert(element->getBase());
    if (const Expr* addressed = addressed_by(node); addressed && !only_indexed.contains(node))
      exposed.insert(variable_at(outermost(addressed, true)));
  }
  return exposed;
}

Lifetimes::Lifetimes(const FunctionDecl& function, const std::function<bool(const FunctionDecl&)>& callee_waits)
    : context_(function.getASTContext()), exposed_(exposed_variables(function)) {
  const auto nodes = nodes_of(function.getBody());
  for (const Stmt* node : llvm::reverse(nodes)) {
    const FunctionDecl* callee = function_called(*node);
    if (is_barrier(builtin_called(*node)) || jumps_back(context_, *node) || (callee && callee_waits(*callee)) ||
        (!ignores_its_arguments(context_, *node) &&
         llvm::any_of(node->children(), [&](const Stmt* part) { return waits(part); })))
      waiting_.insert(node);
  }

  std::set<const Stmt*> only_read;
  std::set<const VarDecl*> changing;
  for (const Stmt* node : nodes) {
    if (const Expr* read = operand_of_cast(node, CK_LValueToRValue)) only_read.insert(outermost(read, false));
    if (!only_read.contains(node)) changing.insert(variable_at(node));
  }

  // A pointer stays valid after its variable's block has ended.
  live_ = exposed_;
  live_.insert(function.param_begin(), function.param_end());
  const bool has_goto = llvm::any_of(nodes, [](const Stmt* node) { return isa<GotoStmt>(node); });
  for (const Stmt* node : nodes)
    if (waits(node) && isa<CompoundStmt, ForStmt>(node)) find_live(*node, has_goto);

  const auto is_fixed = [&](const VarDecl* variable) {
    return !is_handle(variable->getType()) && !changing.contains(variable) &&
           !variable->getType().isVolatileQualified() && variable->hasLocalStorage() &&
           address_space(context_, variable->getType()) == LangAS::opencl_private;
  };
  for (const VarDecl* parameter : function.parameters())
    if (is_fixed(parameter)) invariant_.insert(parameter);
  // A jump past a declaration leaves its variable at zero.
  if (can_jump(function)) return;
  for (const VarDecl* variable : variables_of(function)) {
    if (!is_fixed(variable) || !variable->hasInit() || !is_invariant(variable->getInit())) continue;
    invariant_.insert(variable);
    recomputed_.push_back(variable);
  }
}

// Those that `scope` declares before its last barrier.
void Lifetimes::find_live(const Stmt& scope, bool has_goto) {
  std::vector<const VarDecl*> declared;
  for (const Stmt* statement : scope.children()) {
    if (const auto* declarations = dyn_cast_or_null<DeclStmt>(statement))
      for (const Decl* declaration : declarations->decls()) declared.push_back(dyn_cast<VarDecl>(declaration));
    if (!has_goto && !waits(statement)) continue;
    live_.insert(declared.begin(), declared.end());
    declared.clear();
  }
}

bool Lifetimes::has_invariant_address(const Expr* place) const {
  place = place->IgnoreParens();
  if (variable_at(place) || isa<StringLiteral>(place)) return true;
  if (const auto* member = dyn_cast<MemberExpr>(place))
    return member->isArrow() ? is_invariant(member->getBase()) : has_invariant_address(member->getBase());
  const auto* element = dyn_cast<ArraySubscriptExpr>(place);
  return element && element->getBase()->getType()->isPointerType() && is_invariant(element->getBase()) &&
         is_invariant(element->getIdx());
}

bool Lifetimes::is_invariant(const Expr* expression) const {
  expression = expression->IgnoreParens();
  if (is_handle(expression->getType())) return true;
  if (const Expr* read = operand_of_cast(expression, CK_LValueToRValue))
    return is_recomputed(variable_at(outermost(read, false)));
  if (const Expr* addressed = addressed_by(expression)) return has_invariant_address(addressed);
  if (expression->isGLValue()) return false;
  if (isa<IntegerLiteral, FloatingLiteral, CharacterLiteral, UnaryExprOrTypeTraitExpr, DeclRefExpr>(expression))
    return true;
  // The driver may fuse or approximate each copy of a float operation differently.
  if (lane_type(expression->getType())->isFloatingType() && !isa<CastExpr>(expression)) return false;
  const auto invariant = [&](const Stmt* part) { return is_invariant(cast<Expr>(part)); };
  if (const auto* call = dyn_cast<CallExpr>(expression)) {
    const FunctionDecl* callee = call->getDirectCallee();
    return callee && callee->isImplicit() && callee->hasAttr<ConstAttr>() && llvm::all_of(call->arguments(), invariant);
  }
  // An assignment or an increment has an lvalue among its operands.
  return isa<CastExpr, UnaryOperator, BinaryOperator, ConditionalOperator, AsTypeExpr>(expression) &&
         llvm::all_of(expression->children(), invariant);
}

}  // namespace clpool
