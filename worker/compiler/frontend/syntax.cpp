#include "worker/compiler/frontend/syntax.hpp"

#include <clang/AST/Attr.h>
#include <clang/Basic/Builtins.h>
#include <clang/Basic/SourceManager.h>
#include <llvm/ADT/SetVector.h>

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool {

using namespace clang;

std::vector<const FunctionDecl*> kernels_of(const ASTContext& context) {
  std::vector<const FunctionDecl*> kernels;
  for (const Decl* declaration : context.getTranslationUnitDecl()->decls()) {
    const auto* function = dyn_cast<FunctionDecl>(declaration);
    if (function && function->hasAttr<OpenCLKernelAttr>() && function->doesThisDeclarationHaveABody())
      kernels.push_back(function);
  }
  return kernels;
}

std::vector<const Stmt*> nodes_of(const Stmt* root) {
  std::vector<const Stmt*> nodes;
  if (root) nodes.push_back(root);
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    const Stmt* node = nodes[next];
    if (isa<UnaryExprOrTypeTraitExpr>(node)) continue;
    for (const Stmt* child : node->children())
      if (child) nodes.push_back(child);
  }
  return nodes;
}

std::vector<const FunctionDecl*> reachable_from(const FunctionDecl& function) {
  llvm::SetVector<const FunctionDecl*> found;
  found.insert(&function);
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const Stmt* node : nodes_of(found[next]->getBody()))
      if (const FunctionDecl* callee = function_called(*node)) found.insert(callee);
  }
  return found.takeVector();
}

const FunctionDecl* function_called(const Stmt& node) {
  const auto* call = dyn_cast<CallExpr>(&node);
  const FunctionDecl* callee = call ? call->getDirectCallee() : nullptr;
  return callee && callee->hasBody(callee) ? callee : nullptr;
}

std::string_view builtin_called(const Stmt& node) {
  const auto* call = dyn_cast<CallExpr>(&node);
  const FunctionDecl* callee = call ? call->getDirectCallee() : nullptr;
  return callee && !callee->hasBody() ? callee->getName() : "";
}

bool ignores_its_arguments(const ASTContext& context, const Stmt& node) {
  const auto* call = dyn_cast<CallExpr>(&node);
  const unsigned id = call && !function_called(node) ? call->getBuiltinCallee() : 0;
  return id == Builtin::BI__builtin_assume ||
         (id != 0 && id != Builtin::BI__builtin_expect && call->isEvaluatable(context));
}

bool is_barrier(std::string_view builtin) {
  return builtin == "barrier" || builtin == "work_group_barrier" || builtin == "wait_group_events";
}

bool is_vector_transfer(std::string_view builtin) {
  return builtin.starts_with("vload") || builtin.starts_with("vstore");
}

bool is_aligned_vector_transfer(std::string_view builtin) {
  return builtin.starts_with("vloada") || builtin.starts_with("vstorea");
}

bool has_second_result(std::string_view builtin) {
  return llvm::is_contained<std::string_view>({"fract", "frexp", "lgamma_r", "modf", "remquo", "sincos"}, builtin);
}

bool is_group_copy(std::string_view builtin) {
  return builtin == "async_work_group_copy" || builtin == "async_work_group_strided_copy";
}

bool can_jump(const FunctionDecl& function) {
  return llvm::any_of(nodes_of(function.getBody()), [](const Stmt* node) { return isa<GotoStmt, SwitchStmt>(node); });
}

std::vector<const VarDecl*> variables_of(const FunctionDecl& function) {
  std::vector<const VarDecl*> variables;
  for (const Stmt* node : nodes_of(function.getBody())) {
    if (const auto* statement = dyn_cast<DeclStmt>(node))
      for (const Decl* declaration : statement->decls())
        if (const auto* variable = dyn_cast<VarDecl>(declaration)) variables.push_back(variable);
  }
  return variables;
}

const VarDecl* variable_named(const Expr* expression) {
  expression = expression->IgnoreParens();
  if (const auto* cast = dyn_cast<ImplicitCastExpr>(expression);
      cast && (cast->getCastKind() == CK_LValueToRValue || cast->getCastKind() == CK_ArrayToPointerDecay))
    expression = cast->getSubExpr()->IgnoreParens();
  const auto* reference = dyn_cast<DeclRefExpr>(expression);
  return reference ? dyn_cast<VarDecl>(reference->getDecl()) : nullptr;
}

const Expr* enclosing_object(const Expr* expression) {
  if (const auto* member = dyn_cast<MemberExpr>(expression))
    return member->isArrow() ? nullptr : member->getBase()->IgnoreParens();
  const auto* element = dyn_cast<ArraySubscriptExpr>(expression);
  if (!element) return nullptr;
  const Expr* base = element->getBase()->IgnoreParens();
  if (base->getType()->isVectorType()) return base;
  const auto* decay = dyn_cast<ImplicitCastExpr>(base);
  return decay && decay->getCastKind() == CK_ArrayToPointerDecay ? decay->getSubExpr()->IgnoreParens() : nullptr;
}

QualType lane_type(QualType type) {
  const auto* vector = type->getAs<VectorType>();
  return vector ? vector->getElementType() : type;
}

unsigned lane_count(QualType type) {
  const auto* vector = type->getAs<VectorType>();
  return vector ? vector->getNumElements() : 1;
}

LangAS address_space(const ASTContext& context, QualType type) {
  const LangAS space = context.getBaseElementType(type).getAddressSpace();
  return space == LangAS::Default ? LangAS::opencl_private : space;
}

PresumedLoc user_location(const ASTContext& context, SourceLocation location) {
  const SourceManager& sources = context.getSourceManager();
  return sources.getPresumedLoc(sources.getFileLoc(location));
}

void refuse_at(const ASTContext& context, SourceLocation location, std::string_view why) {
  const PresumedLoc where = user_location(context, location);
  if (where.isInvalid()) fail(ErrorKind::build_failed, "error: {}", printable(why));
  fail(ErrorKind::build_failed, "{}:{}: error: {}", printable(where.getFilename()), where.getLine(), printable(why));
}

std::string string_literal(std::string_view bytes) {
  std::string text = "\"";
  for (const unsigned char byte : bytes) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
    text += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return text + '"';
}

}  // namespace clpool
