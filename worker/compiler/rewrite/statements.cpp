// Statements, by their kind.

#include <clang/AST/Attr.h>

#include "worker/compiler/analysis/analyse.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

std::string unroll_pragma(const ASTContext& context, const Attr& attribute) {
  std::int64_t count = 0;
  if (const auto* hint = dyn_cast<OpenCLUnrollHintAttr>(&attribute)) {
    count = hint->getUnrollHint();
  } else if (const auto* loop = dyn_cast<LoopHintAttr>(&attribute); loop && loop->getOption() == LoopHintAttr::Unroll) {
    count = loop->getState() == LoopHintAttr::Disable ? 1 : 0;
  } else if (loop && loop->getOption() == LoopHintAttr::UnrollCount) {
    count = loop->getValue()->EvaluateKnownConstInt(context).getExtValue();
  } else {
    return "";
  }
  return count > 0 ? fmt::format("\n#pragma unroll {}\n", count) : "\n#pragma unroll\n";
}

}  // namespace

std::string FunctionWriter::statement(const Stmt* node, const std::string& pragma) {
  if (!node) return ";\n";
  if (const auto* expression = dyn_cast<Expr>(node)) return hoist_into("", expression);
  for (const Expr* step : counter_steps(*node)) proved_not_to_overflow_.insert(step);
  switch (node->getStmtClass()) {
    case Stmt::NullStmtClass:
      return ";\n";
    case Stmt::BreakStmtClass:
      return "break;\n";
    case Stmt::ContinueStmtClass:
      return "continue;\n";
    case Stmt::CompoundStmtClass: {
      std::string text = "{\n";
      for (const Stmt* child : node->children()) text += statement(child);
      return text + "}\n";
    }
    case Stmt::DeclStmtClass:
      return initialise(*clang::cast<DeclStmt>(node));
    case Stmt::IfStmtClass:
      return if_statement(*clang::cast<IfStmt>(node));
    case Stmt::ForStmtClass:
      return for_statement(*clang::cast<ForStmt>(node), pragma);
    case Stmt::WhileStmtClass: {
      const auto& loop = *clang::cast<WhileStmt>(node);
      if (waits(loop.getCond())) return waiting_loop(loop, nullptr, loop.getCond(), loop.getBody(), true);
      return pragma + tested_loop(loop, loop.getCond(), nullptr, loop.getBody());
    }
    case Stmt::DoStmtClass: {
      const auto& loop = *clang::cast<DoStmt>(node);
      if (waits(loop.getCond())) return waiting_loop(loop, nullptr, loop.getCond(), loop.getBody(), false);
      const std::string body = idle_exit("break;\n") + loop_body(loop, loop.getBody());
      return fmt::format("{}do {{\n{}}} while ({});\n", pragma, body, truth(loop.getCond()));
    }
    case Stmt::SwitchStmtClass: {
      const auto& choice = *clang::cast<SwitchStmt>(node);
      const std::string before = hoist(choice.getCond());
      const std::string subject = value(choice.getCond());
      return fmt::format("{}switch ({}) {}", before, subject, block(choice.getBody()));
    }
    case Stmt::CaseStmtClass:
      return case_label(*clang::cast<CaseStmt>(node));
    case Stmt::DefaultStmtClass:
      return "default: " + statement(clang::cast<DefaultStmt>(node)->getSubStmt());
    case Stmt::LabelStmtClass: {
      const auto& labelled = *clang::cast<LabelStmt>(node);
      return label(labelled.getDecl()) + ": " + idle_exit(return_statement(nullptr)) + statement(labelled.getSubStmt());
    }
    case Stmt::GotoStmtClass:
      return fmt::format("{}goto {};\n", waits(node) ? stop(*node, false) : "",
                         label(clang::cast<GotoStmt>(node)->getLabel()));
    case Stmt::ReturnStmtClass:
      return return_statement(clang::cast<ReturnStmt>(node)->getRetValue());
    case Stmt::AttributedStmtClass: {
      const auto& attributed = *clang::cast<AttributedStmt>(node);
      std::string hint;
      for (const Attr* attribute : attributed.getAttrs())
        if (hint.empty() && !waits(node)) hint = unroll_pragma(context_, *attribute);
      return statement(attributed.getSubStmt(), hint);
    }
    case Stmt::GCCAsmStmtClass:
      return assembly(*clang::cast<GCCAsmStmt>(node));
    default:
      refuse(*node, fmt::format("this kind of statement ({}) is not standard OpenCL C", node->getStmtClassName()));
  }
}

std::string FunctionWriter::block(const Stmt* node) {
  return isa<CompoundStmt>(node) ? statement(node) : "{\n" + statement(node) + "}\n";
}

// A CPU's driver that keeps the barriers runs items in the lanes of a vector. In Mesa 22 a lane that has left a loop
// still takes the values of later rounds, unless they merge with others after it. An exit at the top of the loop, which
// is never taken, makes them merge.
std::string FunctionWriter::idle_exit(const std::string& jump) {
  return unit_.trusts_guards ? "" : fmt::format("if (CLP_NEVER({})) {{ {} }}\n", item(), jump);
}

std::string FunctionWriter::tested_loop(const Stmt& loop, const Expr* condition, const Expr* step, const Stmt* body) {
  const std::string test = condition ? truth(condition) : "1";
  const std::string next = step ? value(step) : "";
  const std::string exit = idle_exit("break;\n");
  if (exit.empty()) return fmt::format("for (; {}; {}) {}", test, next, loop_body(loop, body));
  return fmt::format("for (;; {}) {{\n{}if (!{}) break;\n{}}}\n", next, exit, test, loop_body(loop, body));
}

std::string FunctionWriter::return_statement(const Expr* result) {
  const QualType type = function_.getReturnType();
  if (type->isVoidType()) return statement(result) + (lifetimes_ ? "return 0;\n" : "return;\n");
  const std::string before = hoist(result);
  const std::string text = result ? value(result) : types_.zero(type);
  return lifetimes_ ? fmt::format("{}*result = {};\nreturn 0;\n", before, text) : fmt::format("return {};\n", text);
}

std::string FunctionWriter::if_statement(const IfStmt& node) {
  std::string text = hoist(node.getCond());
  text += fmt::format("if ({}) ", truth(node.getCond()));
  text += block(node.getThen());
  const Stmt* other = node.getElse();
  if (!other) return text;
  // Drivers limit how deeply braces nest, so a long chain of `else if` gets none.
  const auto* chained = dyn_cast<IfStmt>(other);
  return text + "else " + (chained && !waits(chained->getCond()) ? statement(other) : block(other));
}

std::string FunctionWriter::case_label(const CaseStmt& node) {
  const auto bound = [&](const Expr* constant) {
    return literal(APValue(constant->EvaluateKnownConstInt(context_)), constant->getType());
  };
  const std::string range = node.getRHS() ? " ... " + bound(node.getRHS()) : "";
  return fmt::format("case {}{}: {}", bound(node.getLHS()), range, statement(node.getSubStmt()));
}

std::string FunctionWriter::label(const LabelDecl* declaration) {
  return names_.try_emplace(declaration, fmt::format("l{}", next_name_++)).first->second;
}

}  // namespace clpool
