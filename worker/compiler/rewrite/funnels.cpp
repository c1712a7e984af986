// PoCL runs the code between two barriers as a loop over a group's items. Where that code has several ways into a point
// that can also be reached without its barrier, PoCL 3.1 sends every item the way of the first, even through a bounds
// check. So on a CPU such ways first meet in a funnel: a block that the optimiser has to keep.

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

std::string FunctionWriter::funnel() {
  const std::string name = fmt::format("t{}", next_name_++);
  declarations_ += fmt::format("volatile int {};\n", name);
  return name + " = 0;\n";
}

std::string FunctionWriter::branch(const Stmt* node) {
  const std::size_t barriers = written_.barriers;
  std::string text = block(node);
  if (!unit_.on_cpu || written_.barriers == barriers) return text;
  ++written_.skippable_barriers;
  return fmt::format("{{\n{}{}}}\n", text, funnel());
}

std::string FunctionWriter::funnel_after_barrier() { return unit_.on_cpu && written_.barriers > 0 ? funnel() : ""; }

std::string FunctionWriter::loop_body(const Stmt* node) {
  const bool continues = llvm::any_of(nodes_of(node), [](const Stmt* inner) { return isa<ContinueStmt>(inner); });
  const std::size_t skippable = written_.skippable_barriers;
  std::string text = continues ? branch(node) : block(node);
  if (written_.skippable_barriers != skippable) unit_.skips_barrier_in_loop = true;
  return text;
}

void FunctionWriter::plan_exits() {
  if (!unit_.on_cpu ||
      llvm::none_of(nodes_of(function_.getBody()), [](const Stmt* node) { return isa<ReturnStmt>(node); }))
    return;
  const auto has_barrier = [](const FunctionDecl* reached) {
    return llvm::any_of(nodes_of(reached->getBody()),
                        [](const Stmt* node) { return is_barrier(builtin_called(*node)); });
  };
  funnels_exits_ = llvm::any_of(reachable_from(function_), has_barrier);
  if (funnels_exits_ && !function_.getReturnType()->isVoidType())
    declarations_ += types_.value(function_.getReturnType()) + " result;\n";
}

// The returns between one barrier and the next share a funnel.
std::string FunctionWriter::return_statement(const std::string& result) {
  if (!funnels_exits_) return fmt::format("return {};\n", result);
  exits_.insert(written_.barriers);
  return fmt::format("{{ {}{}; goto exit{}; }}\n", result.empty() ? "" : "result = ", result, written_.barriers);
}

std::string FunctionWriter::exit_funnels() {
  if (!funnels_exits_) return "";
  std::string text = return_statement("");
  for (const std::size_t exit : exits_) {
    text += fmt::format("exit{}: {}return{};\n", exit, exits_.size() > 1 ? funnel() : "",
                        function_.getReturnType()->isVoidType() ? "" : " result");
  }
  return text;
}

}  // namespace clpool
