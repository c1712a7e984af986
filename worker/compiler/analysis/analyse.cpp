#include "worker/compiler/analysis/analyse.hpp"

namespace clpool {

void analyse_kernel(clang::ASTContext&, const clang::FunctionDecl&, wire::Kernel& kernel) {
  for (auto& parameter : *kernel.mutable_parameters()) {
    if (parameter.space() == wire::Parameter::VALUE) continue;
    parameter.set_may_read(true);
    parameter.set_may_write(!parameter.is_const());
  }
}

}  // namespace clpool
