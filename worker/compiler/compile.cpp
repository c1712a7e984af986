#include "worker/compiler/compile.hpp"

#include <clang/AST/ASTContext.h>

#include "common/kernel/obstacle.hpp"
#include "worker/compiler/analysis/analyse.hpp"
#include "worker/compiler/doubles/narrowing.hpp"
#include "worker/compiler/frontend/options.hpp"
#include "worker/compiler/frontend/parse.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/rewrite.hpp"
#include "worker/compiler/signature.hpp"

namespace clpool {

wire::CompiledProgram compile(const wire::CompileRequest& request) {
  const CompilerOptions options = read_options(request.source());
  const ParsedSource parsed(request.source(), options, request.device());
  wire::CompiledProgram program;
  program.set_log(parsed.log());
  program.set_options("-cl-std=CL1.2 -w");
  program.set_relaxed_options(options.relaxed);
  CheckNumbers checks;
  for (const auto* function : kernels_of(parsed.context())) {
    wire::Kernel& kernel = *program.add_kernels();
    try {
      kernel = describe_kernel(*function);
    } catch (const Error& error) {
      kernel.set_name(function->getName().str());
      refuse_kernel(kernel, error);
      continue;
    }
    note_doubles(*function, request.source(), request.device(), kernel);
    kernel.set_unchecked(llvm::is_contained(request.unchecked(), kernel.name()) ||
                         llvm::is_contained(request.unchecked(), "*"));
    analyse_kernel(parsed.context(), *function, checks, kernel);
  }
  // Under OpenCL C 1.2, PoCL 7 declares no function on images without this.
  if (request.device().platform() == "Portable Computing Language" && llvm::any_of(program.kernels(), uses_images))
    *program.mutable_options() += " -D__opencl_c_images=1";
  rewrite(parsed.context(), request.device(), checks, program);
  return program;
}

}  // namespace clpool
