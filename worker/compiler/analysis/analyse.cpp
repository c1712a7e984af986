#include "worker/compiler/analysis/analyse.hpp"

#include "worker/compiler/analysis/interpreter.hpp"

namespace clpool {

void analyse_kernel(clang::ASTContext& context, const clang::FunctionDecl& function, wire::Kernel& kernel) {
  const bool const_holds = analysis::const_holds_in(function);
  analysis::Terms terms;
  analysis::Trace trace(terms);
  try {
    analysis::Interpreter(context, terms, trace).run_kernel(function);
    trace.finish(kernel, const_holds);
  } catch (const analysis::GaveUp&) {
    for (wire::Parameter& parameter : *kernel.mutable_parameters()) {
      if (parameter.space() == wire::Parameter::VALUE) continue;
      parameter.set_may_read(true);
      parameter.set_may_write(parameter.space() != wire::Parameter::CONSTANT && !(parameter.is_const() && const_holds));
    }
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

}  // namespace clpool
