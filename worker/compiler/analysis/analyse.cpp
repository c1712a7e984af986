#include "worker/compiler/analysis/analyse.hpp"

#include <llvm/ADT/SetVector.h>

#include "worker/compiler/analysis/interpreter.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/signature.hpp"

namespace clpool {
namespace {

/// The types of the colors that are read from an image parameter, or written to it, in any function that it reaches.
std::set<wire::Scalar> colors_of(const clang::ParmVarDecl& image) {
  using namespace clang;
  std::set<wire::Scalar> colors;
  llvm::SetVector<const ParmVarDecl*> names;
  names.insert(&image);
  for (std::size_t next = 0; next < names.size(); ++next) {
    for (const Stmt* node : nodes_of(cast<FunctionDecl>(names[next]->getDeclContext())->getBody())) {
      const auto* call = dyn_cast<CallExpr>(node);
      for (unsigned i = 0; call && i < call->getNumArgs(); ++i) {
        if (variable_named(call->getArg(i)) != names[next]) continue;
        const FunctionDecl* callee = function_called(*call);
        if (callee && i < callee->getNumParams()) names.insert(callee->getParamDecl(i));
        if (const std::string_view name = builtin_called(*call);
            name.starts_with("read_image") || name.starts_with("write_image"))
          colors.insert(name.ends_with("ui") ? wire::U32 : name.ends_with('i') ? wire::I32 : wire::F32);
      }
    }
  }
  return colors;
}

void describe_image(const clang::ParmVarDecl& declared, wire::Parameter& image) {
  image.set_may_write(is_written_image(declared.getType()));
  image.set_may_read(!image.may_write());
  const auto colors = colors_of(declared);
  if (colors.size() != 1) return;
  image.mutable_type()->set_scalar(*colors.begin());
  image.mutable_type()->set_lanes(4);
  image.mutable_type()->set_size(16);
}

}  // namespace

void analyse_kernel(clang::ASTContext& context, const clang::FunctionDecl& function, CheckNumbers& checks,
                    wire::Kernel& kernel) {
  const bool const_holds = analysis::const_holds_in(function);
  analysis::Terms terms;
  analysis::Trace trace(terms);
  try {
    analysis::Interpreter(context, terms, trace, checks).run_kernel(function);
    trace.finish(kernel, const_holds);
  } catch (const analysis::GaveUp&) {
    for (wire::Parameter& parameter : *kernel.mutable_parameters()) {
      if (parameter.space() == wire::Parameter::VALUE) continue;
      parameter.set_may_read(true);
      parameter.set_may_write(parameter.space() != wire::Parameter::CONSTANT && !(parameter.is_const() && const_holds));
    }
  }
  for (const clang::ParmVarDecl* declared : function.parameters()) {
    if (!declared->getType()->isImageType()) continue;
    describe_image(*declared, *kernel.mutable_parameters(static_cast<int>(declared->getFunctionScopeIndex())));
  }
}

std::vector<const clang::BinaryOperator*> index_arithmetic(const clang::ArraySubscriptExpr& subscript) {
  std::vector<const clang::BinaryOperator*> operations;
  for (std::vector<const clang::Expr*> pending{subscript.getIdx()}; !pending.empty();) {
    const auto* operation = llvm::dyn_cast<clang::BinaryOperator>(pending.back()->IgnoreParenCasts());
    pending.pop_back();
    if (operation == nullptr || !operation->getLHS()->getType()->isIntegerType()) continue;
    if (!operation->isAdditiveOp() && operation->getOpcode() != clang::BO_Mul) continue;
    if (operation->getType()->isSignedIntegerType()) operations.push_back(operation);
    pending.insert(pending.end(), {operation->getLHS(), operation->getRHS()});
  }
  return operations;
}

std::vector<const clang::Expr*> counter_steps(const clang::Stmt& loop) {
  using namespace clang;
  const Stmt* last = nullptr;
  const Expr* test = nullptr;
  if (const auto* counted = dyn_cast<ForStmt>(&loop)) {
    last = counted->getInc();
    test = counted->getCond();
  } else if (const auto* plain = dyn_cast<WhileStmt>(&loop); plain && isa<CompoundStmt>(plain->getBody())) {
    last = cast<CompoundStmt>(plain->getBody())->body_back();
    test = plain->getCond();
  }
  const auto* comparison = test ? dyn_cast<BinaryOperator>(test->IgnoreParens()) : nullptr;
  const VarDecl* counter = comparison && comparison->isRelationalOp() ? variable_named(comparison->getLHS()) : nullptr;
  if (!counter || !counter->getType()->isSpecificBuiltinType(BuiltinType::Int)) return {};

  const auto names_counter = [&](const Stmt* node) {
    return isa<Expr>(node) && variable_named(cast<Expr>(node)) == counter;
  };
  const auto is_indexed = [&](const Stmt* node) {
    return isa<ArraySubscriptExpr>(node) &&
           llvm::any_of(nodes_of(cast<ArraySubscriptExpr>(node)->getIdx()), names_counter);
  };
  if (llvm::none_of(nodes_of(&loop), is_indexed)) return {};
  std::vector<const Expr*> steps;
  for (const Stmt* node : nodes_of(last)) {
    const auto* unit = dyn_cast<UnaryOperator>(node);
    if (unit && unit->isIncrementDecrementOp() && names_counter(unit->getSubExpr())) steps.push_back(unit);
    const auto* stride = dyn_cast<CompoundAssignOperator>(node);
    if (stride && (stride->getOpcode() == BO_AddAssign || stride->getOpcode() == BO_SubAssign) &&
        names_counter(stride->getLHS()) && stride->getComputationResultType()->isSpecificBuiltinType(BuiltinType::Int))
      steps.push_back(stride);
  }
  return steps;
}

}  // namespace clpool
