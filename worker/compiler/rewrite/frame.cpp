// A function's head, its variables and its temporaries.

#include <clang/AST/Attr.h>

#include <algorithm>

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

/// Whether a function that is given a `type` could leave a pointer to private memory in its caller's variables.
bool can_carry_out(TypeTable& types, const ASTContext& context, QualType type) {
  type = context.getBaseElementType(type);
  if (!types.holds_pointer(type, LangAS::opencl_private)) return false;
  if (type->isPointerType()) return types.may_hold_pointer(type->getPointeeType(), LangAS::opencl_private);
  return llvm::any_of(type->getAsRecordDecl()->fields(),
                      [&](const FieldDecl* field) { return can_carry_out(types, context, field->getType()); });
}

}  // namespace

FunctionWriter::Text FunctionWriter::write() try {
  find_variables_seen_as_memory();
  find_variables_handed_out();
  const QualType result = function_.getReturnType();
  std::string parameters = "clp_item* item";
  if (unit_.is_resumable(function_)) {
    lifetimes_.emplace(function_, [&](const FunctionDecl& callee) { return unit_.is_resumable(callee); });
    item();
    parameters += ", uint from" + (result->isVoidType() ? "" : fmt::format(", {}* result", types_.value(result)));
  }
  bool passes_pointers = types_.holds_pointer(result);
  for (const ParmVarDecl* parameter : function_.parameters()) {
    const std::string argument = fmt::format("a{}", next_name_++);
    const QualType type = parameter->getType();
    if (is_handle(type)) {
      parameters += fmt::format(", {0} {1}, {2} {1}_is", TypeTable::handle(type), argument,
                                type->isSamplerT() ? "uint" : "clp_image");
      names_[parameter] = argument;
      passes_pointers = true;
      continue;
    }
    parameters += fmt::format(", {} {}", types_.value(type), argument);
    declare_variable(*parameter, false);
    (lifetimes_ && lifetimes_->is_saved(parameter) ? start_ : declarations_) +=
        set_variable(*parameter, argument) + ";\n";
    passes_pointers = passes_pointers || types_.holds_pointer(type);
  }
  declare_variables();
  std::string recomputation;
  if (lifetimes_) {
    for (const VarDecl* variable : lifetimes_->recomputed())
      recomputation += set_variable(*variable, value(variable->getInit())) + ";\n";
  }
  std::string body = statement(function_.getBody());
  body = recomputation + resumption_ + start_ + body + return_statement(nullptr);
  if (parenthesis_depth(body) > deepest_parentheses)
    refuse(*function_.getBody(), "an expression in this function nests too deeply; give parts of it names");
  // Only inlining turns bounds and the item's state into registers and constants.
  const bool inlined = written_.uses_item || passes_pointers || function_.hasAttr<AlwaysInlineAttr>();
  return {fmt::format("{} {} {}({})", inlined ? "CLP_INLINE" : "static", lifetimes_ ? "uint" : types_.value(result),
                      written_.name, parameters),
          fmt::format("{{\n{}{}{}}}", contracts_ ? "" : "#pragma OPENCL FP_CONTRACT OFF\n", declarations_, body)};
} catch (const TypeTable::Unsupported& unsupported) {
  refuse_at(context_, function_.getLocation(), unsupported.message());
}

// Every variable lasts for the whole call, so that no pointer outlives one, and none can be seen before it is set.
void FunctionWriter::declare_variables() {
  const bool jumps = can_jump(function_);
  for (const VarDecl* variable : variables_of(function_)) {
    const QualType type = variable->getType();
    if (address_space(context_, type) != LangAS::opencl_private || !variable->hasLocalStorage() || is_handle(type))
      continue;
    const bool sees_itself = llvm::any_of(nodes_of(variable->getInit()), [&](const Stmt* node) {
      return isa<DeclRefExpr>(node) && clang::cast<DeclRefExpr>(node)->getDecl() == variable;
    });
    declare_variable(*variable, jumps || sees_itself);
  }
}

void FunctionWriter::declare_variable(const VarDecl& variable, bool zeroed) {
  const QualType type = variable.getType();
  const bool saved = lifetimes_ && lifetimes_->is_saved(&variable);
  const bool handed_out = handed_out_ && handed_out_->contains(&variable);
  names_[&variable] = saved || handed_out
                          ? declare_saved(type, is_padded(&variable), handed_out || lifetimes_->is_exposed(&variable))
                          : declare(type, is_padded(&variable));
  if (zeroed) (saved ? start_ : declarations_) += clear_variable(variable);
}

// Mesa's compiler expands an assignment element by element, and takes minutes over a large array.
std::string FunctionWriter::clear_variable(const VarDecl& variable) {
  constexpr std::uint64_t largest_assigned = 2048;
  const QualType type = variable.getType();
  if (types_.size(type) <= largest_assigned || types_.holds_pointer(type))
    return set_variable(variable, types_.zero(type)) + ";\n";
  return fmt::format("clp_clear_private((__private char*)&{}, {}, {});\n", names_[&variable], types_.size(type),
                     types_.alignment(type));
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

void FunctionWriter::count_private(QualType type) {
  private_bytes_ += types_.size(type);
  if (private_bytes_ > most_private_bytes)
    refuse(*function_.getBody(), fmt::format("this function has more than {} KiB of private variables; use a buffer",
                                             most_private_bytes >> 10));
}

std::string FunctionWriter::declare(QualType type, bool padded) {
  count_private(type);
  if (type->isAggregateType()) written_.stack_bytes += types_.size(type);
  std::string name = fmt::format("v{}", next_name_++);
  declarations_ +=
      fmt::format("{} {} __attribute__((aligned({})));\n", padded ? types_.declared(type) : types_.value(type), name,
                  unit_.object_alignment(type, LangAS::opencl_private));
  return name;
}

std::string FunctionWriter::declare_saved(QualType type, bool padded, bool exposed) {
  count_private(type);
  item();
  if (!lifetimes_) written_.stack_bytes += types_.size(type);
  const std::uint64_t alignment =
      exposed ? unit_.object_alignment(type, LangAS::opencl_private) : types_.alignment(type);
  const SavedVariable& saved =
      written_.saved.emplace_back(SavedVariable{unit_.add_saved_slot(), llvm::alignTo(types_.size(type), alignment),
                                                alignment, padded ? types_.declared(type) : types_.value(type)});
  declarations_ += fmt::format("{0}* const s{1} = ({0}*)(item->saved[{1}] + item->index * {2});\n", saved.type,
                               saved.slot, saved.stride);
  return fmt::format("(*s{})", saved.slot);
}

// The entry declares such variables, so that a pointer which outlives the call still points to its own memory. A
// callee's variable then lasts too, so its callers can leave their own addresses in it.
void FunctionWriter::find_variables_handed_out() {
  const auto carries = [&](const ParmVarDecl* parameter) {
    return can_carry_out(types_, context_, parameter->getType());
  };
  const auto hands_out = [&](const FunctionDecl* reached) {
    return types_.holds_pointer(reached->getReturnType(), LangAS::opencl_private) ||
           llvm::any_of(reached->parameters(), carries);
  };
  if (llvm::any_of(reachable_from(function_), hands_out)) handed_out_ = exposed_variables(function_);
}

std::string FunctionWriter::initialise(const DeclStmt& node) {
  std::string text;
  for (const Decl* declaration : node.decls()) {
    const auto* variable = dyn_cast<VarDecl>(declaration);
    if (!variable || !names_.contains(variable) || (lifetimes_ && lifetimes_->is_recomputed(variable))) continue;
    text += hoist(variable->getInit());
    text +=
        variable->hasInit() ? set_variable(*variable, value(variable->getInit())) + ";\n" : clear_variable(*variable);
  }
  return text;
}

std::string FunctionWriter::temporary(const std::string& type) {
  std::string name = fmt::format("t{}", next_name_++);
  declarations_ += fmt::format("{} {};\n", type, name);
  return name;
}

std::string FunctionWriter::keep(const std::string& type, const std::string& text, Steps& steps) {
  std::string name = temporary(type);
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
