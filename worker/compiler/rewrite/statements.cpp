// A function's frame, its variables and its statements.

#include <clang/AST/Attr.h>

#include <algorithm>

#include "worker/compiler/analysis/analyse.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

constexpr std::uint64_t most_private_bytes = 512 << 10;
constexpr int deepest_parentheses = 250;  // Drivers built on Clang stop at 256.

int parenthesis_depth(std::string_view text) {
  int depth = 0;
  int deepest = 0;
  for (const char letter : text) deepest = std::max(deepest, depth += (letter == '(') - (letter == ')'));
  return deepest;
}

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

/// Whether a function that is given a `type` could leave a pointer to private memory in its caller's variables.
bool can_carry_out(TypeTable& types, const ASTContext& context, QualType type) {
  type = context.getBaseElementType(type);
  if (!types.holds_pointer(type, LangAS::opencl_private)) return false;
  if (type->isPointerType()) return types.holds_pointer(type->getPointeeType(), LangAS::opencl_private);
  return llvm::any_of(type->getAsRecordDecl()->fields(),
                      [&](const FieldDecl* field) { return can_carry_out(types, context, field->getType()); });
}

}  // namespace

FunctionWriter::Text FunctionWriter::write() try {
  find_variables_seen_as_memory();
  std::string parameters = "clp_item* item";
  bool passes_pointers = types_.holds_pointer(function_.getReturnType());
  for (const ParmVarDecl* parameter : function_.parameters()) {
    const std::string argument = fmt::format("a{}", next_name_++);
    const QualType type = parameter->getType();
    parameters += fmt::format(", {} {}", types_.value(type), argument);
    names_[parameter] = declare(type, false, is_padded(parameter));
    declarations_ += set_variable(*parameter, argument) + ";\n";
    passes_pointers = passes_pointers || types_.holds_pointer(type);
  }
  declare_variables();
  plan_exits();
  std::string body = statement(function_.getBody());
  const QualType result = function_.getReturnType();
  if (!result->isVoidType()) body += return_statement(types_.zero(result));
  body += exit_funnels();
  require_no_dangling_pointer();
  if (parenthesis_depth(body) > deepest_parentheses)
    refuse(*function_.getBody(), "an expression in this function nests too deeply; give parts of it names");
  // Only inlining turns bounds and the item's state into registers and constants.
  const bool inlined = written_.uses_item || passes_pointers || function_.hasAttr<AlwaysInlineAttr>();
  return {
      fmt::format("{} {} {}({})", inlined ? "CLP_INLINE" : "static", types_.value(result), written_.name, parameters),
      fmt::format("{{\n{}{}{}}}", contracts_ ? "" : "#pragma OPENCL FP_CONTRACT OFF\n", declarations_, body)};
} catch (const TypeTable::Unsupported& unsupported) {
  refuse_at(context_, function_.getLocation(), unsupported.message());
}

// Every variable lasts for the whole call, so that no pointer outlives one, and none can be seen before it is set.
void FunctionWriter::declare_variables() {
  const bool jumps =
      llvm::any_of(nodes_of(function_.getBody()), [](const Stmt* node) { return isa<GotoStmt, SwitchStmt>(node); });
  for (const VarDecl* variable : variables_of(function_)) {
    const QualType type = variable->getType();
    if (address_space(context_, type) != LangAS::opencl_private || !variable->hasLocalStorage()) continue;
    const bool sees_itself = llvm::any_of(nodes_of(variable->getInit()), [&](const Stmt* node) {
      return isa<DeclRefExpr>(node) && clang::cast<DeclRefExpr>(node)->getDecl() == variable;
    });
    names_[variable] = declare(type, jumps || sees_itself, is_padded(variable));
  }
}

// A 3-vector needs its fourth lane only if something can see that, and drivers optimise it better without.
void FunctionWriter::find_variables_seen_as_memory() {
  for (const Stmt* node : nodes_of(function_.getBody())) {
    if (const auto* unary = dyn_cast<UnaryOperator>(node); unary && unary->getOpcode() == UO_AddrOf)
      seen_as_memory_.insert(variable_named(unary->getSubExpr()));
    if (const auto* element = dyn_cast<ArraySubscriptExpr>(node))
      seen_as_memory_.insert(variable_named(element->getBase()));
    if (const auto* part = dyn_cast<ExtVectorElementExpr>(node)) {
      SmallVector<unsigned> lanes;
      part->getEncodedElementAccess(lanes);
      if (llvm::is_contained(lanes, 3U)) seen_as_memory_.insert(variable_named(part->getBase()));
    }
  }
}

bool FunctionWriter::is_padded(const VarDecl* variable) const {
  return !variable || lane_count(variable->getType()) != 3 || variable->getType().isVolatileQualified() ||
         address_space(context_, variable->getType()) != LangAS::opencl_private || seen_as_memory_.contains(variable);
}

std::string FunctionWriter::set_variable(const VarDecl& variable, const std::string& text) {
  return fmt::format("{} = {}", names_[&variable],
                     is_padded(&variable) ? types_.to_stored(variable.getType(), text) : text);
}

std::string FunctionWriter::declare(QualType type, bool zeroed, bool padded) {
  private_bytes_ += types_.size(type);
  if (private_bytes_ > most_private_bytes)
    refuse(*function_.getBody(), fmt::format("this function has more than {} KiB of private variables; use a buffer",
                                             most_private_bytes >> 10));
  std::string name = fmt::format("v{}", next_name_++);
  declarations_ +=
      fmt::format("{} {} __attribute__((aligned({}))){};\n", padded ? types_.declared(type) : types_.value(type), name,
                  unit_.object_alignment(type, LangAS::opencl_private),
                  zeroed ? " = " + (padded ? types_.to_stored(type, types_.zero(type)) : types_.zero(type)) : "");
  return name;
}

void FunctionWriter::require_no_dangling_pointer() {
  if (!exposed_variable_) return;
  const auto carries = [&](const ParmVarDecl* parameter) {
    return can_carry_out(types_, context_, parameter->getType());
  };
  if (types_.holds_pointer(function_.getReturnType(), LangAS::opencl_private) ||
      llvm::any_of(function_.parameters(), carries))
    refuse(*exposed_variable_, "this address could outlive its variable, as the function hands out private pointers");
}

std::string FunctionWriter::initialise(const DeclStmt& node) {
  std::vector<std::string> assignments;
  for (const Decl* declaration : node.decls()) {
    const auto* variable = dyn_cast<VarDecl>(declaration);
    if (!variable || !names_.contains(variable)) continue;
    assignments.push_back(
        set_variable(*variable, variable->hasInit() ? value(variable->getInit()) : types_.zero(variable->getType())));
  }
  return fmt::to_string(fmt::join(assignments, ", "));
}

std::string FunctionWriter::statement(const Stmt* node, bool hinted) {
  if (!node) return ";\n";
  if (const auto* expression = dyn_cast<Expr>(node)) return value(expression) + ";\n";
  for (const Expr* step : counter_steps(*node)) proved_not_to_overflow_.insert(step);
  switch (node->getStmtClass()) {
    case Stmt::NullStmtClass:
      return ";\n";
    case Stmt::BreakStmtClass:
      return funnel_after_barrier() + "break;\n";
    case Stmt::ContinueStmtClass:
      return funnel_after_barrier() + "continue;\n";
    case Stmt::CompoundStmtClass: {
      std::string text = "{\n";
      for (const Stmt* child : node->children()) {
        if (isa<SwitchCase, LabelStmt>(child)) text += funnel_after_barrier();
        text += statement(child);
      }
      return text + "}\n";
    }
    case Stmt::DeclStmtClass:
      return initialise(*clang::cast<DeclStmt>(node)) + ";\n";
    case Stmt::IfStmtClass:
      return if_statement(*clang::cast<IfStmt>(node));
    case Stmt::ForStmtClass:
      return for_statement(*clang::cast<ForStmt>(node), hinted);
    case Stmt::WhileStmtClass: {
      const auto& loop = *clang::cast<WhileStmt>(node);
      const std::string condition = truth(loop.getCond());
      return fmt::format("while ({}) {}", condition, loop_body(loop.getBody()));
    }
    case Stmt::DoStmtClass: {
      const auto& loop = *clang::cast<DoStmt>(node);
      const std::string body = loop_body(loop.getBody());
      return fmt::format("do {}while ({});\n", body, truth(loop.getCond()));
    }
    case Stmt::SwitchStmtClass: {
      const auto& choice = *clang::cast<SwitchStmt>(node);
      const std::string subject = value(choice.getCond());
      return fmt::format("switch ({}) {}", subject, branch(choice.getBody()));
    }
    case Stmt::CaseStmtClass:
      return case_label(*clang::cast<CaseStmt>(node));
    case Stmt::DefaultStmtClass:
      return "default: " + statement(clang::cast<DefaultStmt>(node)->getSubStmt());
    case Stmt::LabelStmtClass: {
      const auto& labelled = *clang::cast<LabelStmt>(node);
      return label(labelled.getDecl()) + ": " + statement(labelled.getSubStmt());
    }
    case Stmt::GotoStmtClass:
      return funnel_after_barrier() + fmt::format("goto {};\n", label(clang::cast<GotoStmt>(node)->getLabel()));
    case Stmt::ReturnStmtClass: {
      const Expr* result = clang::cast<ReturnStmt>(node)->getRetValue();
      if (!function_.getReturnType()->isVoidType())
        return return_statement(result ? value(result) : types_.zero(function_.getReturnType()));
      const std::string effects = statement(result);
      return fmt::format("{{ {}{}}}\n", effects, return_statement(""));
    }
    case Stmt::AttributedStmtClass: {
      const auto& attributed = *clang::cast<AttributedStmt>(node);
      std::string pragma;
      for (const Attr* attribute : attributed.getAttrs())
        if (pragma.empty()) pragma = unroll_pragma(context_, *attribute);
      return fmt::format("{{{}{}}}\n", pragma, statement(attributed.getSubStmt(), true));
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

std::string FunctionWriter::if_statement(const IfStmt& node) {
  std::string text = fmt::format("if ({}) ", truth(node.getCond()));
  text += branch(node.getThen());
  if (const Stmt* other = node.getElse()) text += "else " + (isa<IfStmt>(other) ? statement(other) : branch(other));
  return text;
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

std::string FunctionWriter::assembly(const GCCAsmStmt& node) {
  if (unit_.checked) refuse(node, "inline assembly cannot be checked");
  if (node.isAsmGoto()) refuse(node, "asm goto is not supported");
  const auto operand = [](StringRef name, StringRef constraint, const std::string& text) {
    return fmt::format("{}{}({})", name.empty() ? "" : "[" + name.str() + "]", string_literal(constraint), text);
  };
  Steps steps;
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
  std::vector<std::string> clobbers;
  for (unsigned i = 0; i < node.getNumOutputs(); ++i) {
    const Place to = place(node.getOutputExpr(i), true, steps);
    outputs.push_back(operand(node.getOutputName(i), node.getOutputConstraint(i), to.lvalue + lane_suffix(to.lanes)));
  }
  for (unsigned i = 0; i < node.getNumInputs(); ++i)
    inputs.push_back(operand(node.getInputName(i), node.getInputConstraint(i), value(node.getInputExpr(i))));
  for (unsigned i = 0; i < node.getNumClobbers(); ++i) clobbers.push_back(string_literal(node.getClobber(i)));
  return fmt::format("{{ {}; __asm__ {}({} : {} : {} : {}); }}\n", steps.then("0"), node.isVolatile() ? "volatile" : "",
                     string_literal(node.getAsmString()->getString()), fmt::join(outputs, ", "),
                     fmt::join(inputs, ", "), fmt::join(clobbers, ", "));
}

std::string FunctionWriter::keep(const std::string& type, const std::string& text, Steps& steps) {
  std::string name = fmt::format("t{}", next_name_++);
  declarations_ += fmt::format("{} {};\n", type, name);
  steps.text += fmt::format("{} = {}, ", name, text);
  return name;
}

std::string FunctionWriter::keep(const Expr* expression, Steps& steps) {
  const std::string text = value(expression);
  return keep(types_.value(expression->getType()), text, steps);
}

std::string FunctionWriter::item() {
  written_.uses_item = true;
  return "item";
}

void FunctionWriter::refuse(const Stmt& node, std::string_view why) const {
  const auto* expression = dyn_cast<Expr>(&node);
  refuse_at(context_, expression ? expression->getExprLoc() : node.getBeginLoc(), why);
}

}  // namespace clpool
