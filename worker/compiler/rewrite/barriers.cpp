// Barriers in item loops. A CPU's driver turns barriers into loops over a group's items, and often wrongly: it can send
// every item down the branch of the first, bounds checks included. So there we make those loops, and it sees no
// barrier.
//
// A function that can come to a barrier becomes resumable. It numbers the places where it can stop from 1, returns the
// number of the one that it comes to, and is called with that number to go on. 0 is the start and the end. A stop that
// is no barrier is only a pause: the item goes on before any that waits at a barrier.
//
// A jump cannot enter an expression, so first each barrier is hoisted out of its expression, into statements before it.

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

constexpr std::uint64_t most_barriers = 1 << 16;

/// Whether the rewriter may look inside `expression`, rather than take its value.
bool is_seen_through(const Expr* expression) {
  const auto* cast = dyn_cast<CastExpr>(expression);
  // printf takes a float as it was before its promotion.
  if (cast && cast->getCastKind() == CK_FloatingCast) return true;
  return expression->isGLValue() || isa<MemberExpr, ArraySubscriptExpr, InitListExpr>(expression) ||
         isa<ImplicitValueInitExpr, DesignatedInitUpdateExpr, NoInitExpr>(expression) ||
         (cast && (cast->getCastKind() == CK_ArrayToPointerDecay || cast->getCastKind() == CK_FunctionToPointerDecay));
}

/// In the order in which the rewritten expression evaluates them.
std::vector<const Expr*> operands_of(const Expr& expression) {
  std::vector<const Expr*> operands;
  for (const Stmt* child : expression.children())
    if (child) operands.push_back(cast<Expr>(child));
  const auto* binary = dyn_cast<BinaryOperator>(&expression);
  if (binary && binary->isAssignmentOp()) std::swap(operands[0], operands[1]);
  return operands;
}

/// Whether each round of a loop with this body is seen to come to a barrier, unless it leaves the loop.
bool always_stops(const Stmt& body) {
  if (!isa<CompoundStmt>(body)) return false;
  for (const Stmt* statement : body.children()) {
    if (is_barrier(builtin_called(*statement))) return true;
    if (llvm::any_of(nodes_of(statement), [](const Stmt* node) { return isa<ContinueStmt, GotoStmt>(node); })) break;
  }
  return false;
}

}  // namespace

bool FunctionWriter::waits(const Stmt* node) const { return lifetimes_ && lifetimes_->waits(node); }

std::string FunctionWriter::hoist(const Expr* expression) {
  if (!expression) return "";
  expression = expression->IgnoreParens();
  if (!waits(expression) || hoisted_.contains(expression)) return "";
  if (const auto* block = dyn_cast<StmtExpr>(expression)) return hoist_block(*block);
  const FunctionDecl* callee = function_called(*expression);
  if (callee && unit_.is_resumable(*callee)) return hoist_call(*clang::cast<CallExpr>(expression), *callee);

  const auto* choice = dyn_cast<AbstractConditionalOperator>(expression);
  if (choice && !choice->getCond()->getType()->isVectorType()) {
    const std::string result = hoisted_result(*choice);
    std::string text = hoist(operands_of(*choice).front());
    text += shared_operand(*choice).then("(void)0") + ";\n";
    text += fmt::format("if ({}) ", truth(choice->getCond()));
    text += fmt::format("{{\n{}}} else ", hoist_into(result, choice->getTrueExpr()));
    return text + fmt::format("{{\n{}}}\n", hoist_into(result, choice->getFalseExpr()));
  }
  const auto* logical = dyn_cast<BinaryOperator>(expression);
  if (logical && logical->isLogicalOp() && !logical->getType()->isVectorType()) {
    const std::string result = hoisted_result(*logical);
    const auto test = [&](const Expr* side) {
      const std::string before = hoist(side);
      return fmt::format("{}{} = {} != 0;\n", before, result, truth(side));
    };
    const std::string left = test(logical->getLHS());
    return fmt::format("{}if ({}{}) {{\n{}}}\n", left, logical->getOpcode() == BO_LOr ? "!" : "", result,
                       test(logical->getRHS()));
  }

  std::string text = hoist_operands(*expression, false);
  if (is_barrier(builtin_called(*expression))) {
    const std::string effects = side_effects(*clang::cast<CallExpr>(expression), 0).then("(void)0");
    text += fmt::format("{};\n{}", effects, stop(*expression, true));
    hoisted_result(*expression);
  }
  return text;
}

// What is evaluated before a barrier is saved, so that the order stays as the source has it.
std::string FunctionWriter::hoist_operands(const Expr& expression, bool barrier_follows) {
  const auto operands = operands_of(expression);
  auto waiting = llvm::count_if(operands, [&](const Expr* operand) { return waits(operand); });
  std::string text;
  for (const Expr* operand : operands) {
    waiting -= waits(operand) ? 1 : 0;
    text += barrier_follows || waiting > 0 ? save_value(operand) : hoist(operand);
  }
  return text;
}

std::string FunctionWriter::save_value(const Expr* expression) {
  expression = expression->IgnoreParens();
  if (hoisted_.contains(expression) || lifetimes_->is_invariant(expression)) return "";
  if (is_seen_through(expression)) return hoist_operands(*expression, true);
  return hoist_and_save(expression);
}

std::string FunctionWriter::hoist_and_save(const Expr* expression) {
  const QualType type = expression->getType();
  const std::string saved = type->isVoidType() ? "" : declare_saved(type, false, false);
  std::string text = hoist_into(saved, expression);
  hoisted_[expression] = saved.empty() ? "((void)0)" : saved;
  return text;
}

// The callee does not save the parameters that it leaves unchanged: it is given them again each time.
std::string FunctionWriter::hoist_call(const CallExpr& expression, const FunctionDecl& callee) {
  const WrittenFunction& written = written_callee(expression, callee);
  std::string text;
  for (const Expr* argument : expression.arguments())
    if (!lifetimes_->is_invariant(argument)) text += hoist_and_save(argument->IgnoreParens());
  const std::string result = hoisted_result(expression);
  const std::string arguments = (result.empty() ? "" : ", &" + result) + arguments_of(expression);
  const std::uint64_t first = add_resume_points(expression, written.barriers);
  return text + fmt::format(R"({stop} = {name}(item, 0{arguments});
if (0) {{
resume{first}:
{stop} = {name}(item, from - {before}{arguments});
}}
if ({stop} != 0) return {stop} + {before};
)",
                            fmt::arg("stop", temporary("uint")), fmt::arg("name", written.name),
                            fmt::arg("arguments", arguments), fmt::arg("first", first), fmt::arg("before", first - 1));
}

std::string FunctionWriter::hoist_block(const StmtExpr& expression) {
  const Expr* last = yielded_by(expression);
  std::string text;
  for (const Stmt* child : expression.getSubStmt()->body())
    if (child != last) text += statement(child);
  const std::string result = hoisted_result(expression);
  return last ? text + hoist_into(result, last) : text;
}

std::string FunctionWriter::hoist_into(const std::string& result, const Expr* expression) {
  const std::string before = hoist(expression);
  return fmt::format("{}{}{}{};\n", before, result, result.empty() ? "" : " = ", value(expression));
}

std::string FunctionWriter::hoisted_result(const Expr& expression) {
  const bool yields = !expression.getType()->isVoidType();
  std::string name = yields ? temporary(types_.value(expression.getType())) : "";
  hoisted_[&expression] = yields ? "(" + name + ")" : "((void)0)";
  return name;
}

std::string FunctionWriter::stop(const Stmt& where, bool at_barrier) {
  return fmt::format("return {0}{1};\nresume{0}:;\n", add_resume_points(where, 1),
                     at_barrier ? " | CLP_AT_BARRIER" : "");
}

// Resuming inside a cycle would give it a second way in, and PoCL 7 crashes on that. So every round of one stops.
std::string FunctionWriter::loop_body(const Stmt& loop, const Stmt* body) {
  if (!waits(&loop) || always_stops(*body)) return block(body);
  const std::string pause = stop(loop, false);
  return fmt::format("{{\n{}{}}}\n", pause, block(body));
}

std::uint64_t FunctionWriter::add_resume_points(const Stmt& where, std::uint64_t count) {
  const std::uint64_t first = written_.barriers + 1;
  written_.barriers += count;
  if (written_.barriers > most_barriers)
    refuse(where, fmt::format("with its calls expanded, a kernel may have at most {} barriers", most_barriers));
  resumption_ += fmt::format("if (from - {0} < {1}u) goto resume{0};\n", first, count);
  return first;
}

// One form serves `for`, `while` and `do`. `continue` comes to its top.
std::string FunctionWriter::waiting_loop(const Stmt& loop, const Expr* step, const Expr* condition, const Stmt* body,
                                         bool tests_first) {
  const int start = next_name_++;
  const std::string label = fmt::format("start{}:;\n", start);
  std::string text = fmt::format("goto start{};\nfor (;;) {{\n{}", start, statement(step));
  text += tests_first ? label : "";
  text += hoist(condition);
  if (condition) text += fmt::format("if (!{}) break;\n", truth(condition));
  return fmt::format("{}{}{}}}\n", text, tests_first ? "" : label, loop_body(loop, body));
}

}  // namespace clpool
