#include "worker/compiler/analysis/accumulation.hpp"

#include <clang/AST/ParentMap.h>

#include "worker/compiler/frontend/syntax.hpp"

namespace clpool::analysis {
namespace {

using namespace clang;

/// What the atomic would accumulate if its result were dropped.
Accumulation accumulation_by(const CallExpr& atomic) {
  using wire::Accumulation;
  static const std::map<std::string_view, Accumulation::Operation> operations{
      {"add", Accumulation::SUM}, {"sub", Accumulation::SUM}, {"inc", Accumulation::SUM},
      {"dec", Accumulation::SUM}, {"min", Accumulation::MIN}, {"max", Accumulation::MAX},
      {"and", Accumulation::AND}, {"or", Accumulation::OR},   {"xor", Accumulation::XOR}};
  const std::string_view name = builtin_called(atomic);
  const auto found = operations.find(name.substr(name.find('_') + 1));
  const QualType type = atomic.getType();
  // A sum of floats depends on its order.
  if (found == operations.end() || !type->isIntegerType()) return {};
  const Accumulation::Operation operation = found->second;
  const bool is_signed =
      type->isSignedIntegerType() && (operation == Accumulation::MIN || operation == Accumulation::MAX);
  switch (atomic.getDirectCallee()->getASTContext().getTypeSize(type)) {
    case 32:
      return {operation, is_signed ? wire::I32 : wire::U32};
    case 64:
      return {operation, is_signed ? wire::I64 : wire::U64};
    default:
      return {};
  }
}

/// The expression that decides where a branch or loop goes, or null for any other statement.
const Stmt* controlling_expression(const Stmt& statement) {
  if (const auto* test = dyn_cast<IfStmt>(&statement)) return test->getCond();
  if (const auto* choice = dyn_cast<SwitchStmt>(&statement)) return choice->getCond();
  if (const auto* loop = dyn_cast<ForStmt>(&statement)) return loop->getCond();
  if (const auto* loop = dyn_cast<WhileStmt>(&statement)) return loop->getCond();
  if (const auto* loop = dyn_cast<DoStmt>(&statement)) return loop->getCond();
  return nullptr;
}

/// Follows values through one function's expressions and variables, in any order of its statements. Whatever it does
/// not know counts as a use.
class ValueFollower {
 public:
  ValueFollower(const FunctionDecl& function, Budget& budget) : parents_(function.getBody()), budget_(budget) {
    for (const Stmt* node : nodes_of(function.getBody())) {
      if (const auto* name = dyn_cast<DeclRefExpr>(node)) mentions_[name->getDecl()].push_back(name);
    }
  }

  ValueUse use_of(const Stmt* start) {
    ValueUse use = ValueUse::dropped;
    holders_.clear();
    for (pending_ = {start}; !pending_.empty() && use != ValueUse::used;) {
      budget_.spend();
      const Stmt* node = pending_.back();
      pending_.pop_back();
      use = std::max(use, follow(node));
    }
    return use;
  }

 private:
  /// What the node's parent does with the value, apart from passing it to the nodes that this adds to `pending_`.
  ValueUse follow(const Stmt* node) {
    const Stmt* parent = parents_.getParent(node);
    if (parent == nullptr || node == controlling_expression(*parent)) return ValueUse::used;
    if (isa<IfStmt, SwitchStmt, ForStmt, WhileStmt, DoStmt>(parent)) return ValueUse::dropped;
    if (isa<ReturnStmt>(parent)) return ValueUse::returned;
    if (isa<ParenExpr, CastExpr, LabelStmt, AttributedStmt, SwitchCase>(parent)) return pass_to(parent);
    if (const auto* operation = dyn_cast<BinaryOperator>(parent)) return follow_operand(*operation, node);
    if (const auto* operation = dyn_cast<UnaryOperator>(parent))
      return operation->isArithmeticOp() ? pass_to(parent) : ValueUse::used;
    if (const auto* choice = dyn_cast<ConditionalOperator>(parent))
      return node == choice->getCond() ? ValueUse::used : pass_to(parent);
    if (const auto* block = dyn_cast<CompoundStmt>(parent)) {
      const Stmt* outer = parents_.getParent(block);
      return isa_and_nonnull<StmtExpr>(outer) && node == block->getStmtExprResult() ? pass_to(outer)
                                                                                    : ValueUse::dropped;
    }
    if (const auto* declarations = dyn_cast<DeclStmt>(parent)) {
      for (const Decl* declared : declarations->decls()) {
        if (const auto* variable = dyn_cast<VarDecl>(declared); variable != nullptr && variable->getInit() == node)
          return keep_in(variable);
      }
    }
    return ValueUse::used;
  }

  ValueUse follow_operand(const BinaryOperator& operation, const Stmt* operand) {
    const bool is_left = operand == operation.getLHS();
    if (operation.isCommaOp() && is_left) return ValueUse::dropped;
    if (operation.isLogicalOp() && is_left) return ValueUse::used;
    pass_to(&operation);
    if (!operation.isAssignmentOp()) return ValueUse::dropped;
    return keep_in(variable_named(operation.getLHS()));
  }

  ValueUse pass_to(const Stmt* node) {
    pending_.push_back(node);
    return ValueUse::dropped;
  }

  ValueUse keep_in(const VarDecl* variable) {
    if (variable == nullptr || !variable->hasLocalStorage() || !variable->getType()->isArithmeticType())
      return ValueUse::used;
    if (holders_.insert(variable).second) {
      for (const Stmt* mention : mentions_[variable]) pass_to(mention);
    }
    return ValueUse::dropped;
  }

  ParentMap parents_;
  Budget& budget_;
  std::map<const Decl*, std::vector<const Stmt*>> mentions_;
  std::vector<const Stmt*> pending_;
  Variables holders_;  ///< The variables that the value has reached.
};

}  // namespace

ValueUse AccumulationFinder::use_of(const FunctionDecl& function, const CallExpr& call, Budget& budget) {
  const auto [uses, is_new] = uses_.try_emplace(&function);
  if (is_new) {
    ValueFollower follower(function, budget);
    for (const Stmt* node : nodes_of(function.getBody())) {
      const auto* other = dyn_cast<CallExpr>(node);
      const std::string_view builtin = builtin_called(*node);
      if (other != nullptr && (builtin.empty() || builtin.starts_with("atom")))
        uses->second[node] = other->getType()->isVoidType() ? ValueUse::dropped : follower.use_of(node);
    }
  }
  const auto found = uses->second.find(&call);
  return found != uses->second.end() ? found->second : ValueUse::used;
}

Accumulation AccumulationFinder::of(const FunctionDecl& kernel, std::span<const CallExpr* const> calls,
                                    const CallExpr& atomic, Budget& budget) {
  const Accumulation accumulation = accumulation_by(atomic);
  if (accumulation == Accumulation{}) return {};
  for (const CallExpr* call = &atomic;; call = calls.back(), calls = calls.first(calls.size() - 1)) {
    const FunctionDecl& caller = calls.empty() ? kernel : *calls.back()->getDirectCallee()->getDefinition();
    const ValueUse use = use_of(caller, *call, budget);
    if (use == ValueUse::used) return {};
    if (use == ValueUse::dropped || calls.empty()) return accumulation;
  }
}

}  // namespace clpool::analysis
