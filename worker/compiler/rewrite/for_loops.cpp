// `for` loops. One that gathers, as in a sparse product, can never be proved, so its checks are made cheap instead.

#include <llvm/Support/SaveAndRestore.h>

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

/// A short innermost loop that loads integers from a buffer, most likely as indices. It spends its time waiting.
bool is_gather_loop(const ASTContext& context, const Stmt& loop) {
  constexpr std::size_t most_nodes = 120;
  const auto nodes = nodes_of(&loop);
  bool loads_integer = false;
  for (const Stmt* node : llvm::drop_begin(nodes)) {
    if (isa<ForStmt, WhileStmt, DoStmt, CallExpr>(node)) return false;
    if (const auto* element = dyn_cast<ArraySubscriptExpr>(node)) {
      if (address_space(context, element->getType()) != LangAS::opencl_global) return false;
      loads_integer = loads_integer || element->getType()->isIntegerType();
    }
  }
  return loads_integer && nodes.size() <= most_nodes;
}

/// The `i` of `for (...; i < bound; ++i)`, if the loop can stop at any test and be taken up by a copy of itself.
const VarDecl* resumable_counter(const ASTContext& context, const ForStmt& loop) {
  const auto* test = dyn_cast_or_null<BinaryOperator>(loop.getCond());
  const auto* step = dyn_cast_or_null<UnaryOperator>(loop.getInc());
  if (!test || test->getOpcode() != BO_LT || test->HasSideEffects(context) || !step || !step->isIncrementOp())
    return nullptr;
  const VarDecl* counter = variable_named(test->getLHS());
  if (!counter || counter != variable_named(step->getSubExpr()) || !counter->getType()->isIntegerType() ||
      !counter->hasLocalStorage() || address_space(context, counter->getType()) != LangAS::opencl_private ||
      context.getTypeSize(counter->getType()) > 64)
    return nullptr;
  int changes = 0;  // Each mention counts, and each read takes one back.
  for (const Stmt* node : nodes_of(loop.getBody())) {
    if (isa<BreakStmt, SwitchCase, LabelStmt>(node)) return nullptr;
    if (isa<DeclRefExpr, ImplicitCastExpr>(node) && variable_named(cast<Expr>(node)) == counter)
      changes += isa<DeclRefExpr>(node) ? 1 : -1;
  }
  const bool plain = llvm::none_of(nodes_of(test), [](const Stmt* node) { return isa<StmtExpr>(node); });
  return changes == 0 && plain ? counter : nullptr;
}

}  // namespace

std::string FunctionWriter::for_statement(const ForStmt& node, const std::string& pragma) {
  const std::string start = statement(node.getInit());
  if (waits(node.getCond()) || waits(node.getInc()))
    return start + waiting_loop(node, node.getInc(), node.getCond(), node.getBody(), true);
  const bool gathers = unit_.checked && pragma.empty() && is_gather_loop(context_, node);
  const std::string quick_rounds = gathers && unit_.trusts_guards ? fitted_loop(node) : "";
  const llvm::SaveAndRestore gathering(gathering_, gathers && quick_rounds.empty());
  const std::string loop = tested_loop(node, node.getCond(), node.getInc(), node.getBody());
  return start + quick_rounds + (gathering_ ? "CLP_UNROLL_GATHER " : pragma) + loop;
}

// The rounds in which the counter fits every buffer that it indexes, without those checks. Usually they are all.
std::string FunctionWriter::fitted_loop(const ForStmt& node) {
  const VarDecl* counter = resumable_counter(context_, node);
  if (!counter || seen_as_memory_.contains(counter)) return "";
  Fit fit{counter};
  const llvm::SaveAndRestore fitting(fit_, &fit);
  const llvm::SaveAndRestore gathering(gathering_, true);
  const std::string body = block(node.getBody());
  if (fit.lengths.empty()) return "";
  const QualType type = counter->getType();
  const std::uint64_t bits = context_.getTypeSize(type) - (type->isSignedIntegerOrEnumerationType() ? 1 : 0);
  std::string limit = fmt::format("(ulong){}UL", llvm::maxUIntN(bits));
  for (const std::string& length : fit.lengths) limit = fmt::format("min({}, {})", limit, length);
  fit_ = nullptr;
  const std::string bound = value(clang::cast<BinaryOperator>(node.getCond())->getRHS());
  return fmt::format(
      "if (!CLP_PROVED && !CLP_WINDOWS && {0} >= 0) {{ CLP_UNROLL_GATHER for (; {0} < min({1}, ({2}){3}); ++{0}) "
      "{4}}}\n",
      variable(*counter), bound, types_.value(type), limit, body);
}

}  // namespace clpool
