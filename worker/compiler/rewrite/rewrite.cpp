#include "worker/compiler/rewrite/rewrite.hpp"

#include <fmt/format.h>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/kernel/obstacle.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/entry.hpp"
#include "worker/compiler/texts.hpp"

namespace clpool {
namespace {

std::string preamble(const wire::Device& device, const Unit& checked, const Unit& unchecked) {
  // Oclgrind counts its warnings aloud, whatever the options say.
  std::string text = checked.interpreted ? "#pragma clang diagnostic ignored \"-Weverything\"\n" : "";
  for (const std::string& extension : device.extensions()) {
    const llvm::StringRef name = extension;
    const bool wanted = name.endswith("_atomics") || name.endswith("_fp16") || name.endswith("_fp64");
    if (wanted && name.startswith("cl_khr_") && clang::isValidAsciiIdentifier(name))
      text += fmt::format("#pragma OPENCL EXTENSION {} : enable\n", extension);
  }
  return fmt::format(
      "{}#define CLP_CPU {:d}\n#define CLP_LOCALS {}\n#define CLP_SAVED {}\n{}", text,
      device.kind() == wire::Device::CPU, std::max<std::size_t>({checked.local_slots(), unchecked.local_slots(), 1}),
      std::max<std::size_t>({checked.saved_slots(), unchecked.saved_slots(), 1}), compiler_text("runtime.cl"));
}

bool is_writable(Unit& unit, const clang::FunctionDecl& function, wire::Kernel kernel) {
  try {
    write_entry(unit, function, 0, kernel);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void rewrite(const clang::ASTContext& context, const wire::Device& device, wire::CompiledProgram& program) {
  Unit checked(context, device, program, true);
  Unit unchecked(context, device, program, false);
  std::string entries;
  std::vector<std::string> refusals;
  const auto functions = kernels_of(context);
  for (int index = 0; index < program.kernels_size(); ++index) {
    const clang::FunctionDecl* function = functions.at(index);
    wire::Kernel& kernel = *program.mutable_kernels(index);
    if (const auto obstacle = obstacle_to(kernel, device)) {
      kernel.set_obstacle(obstacle->what());
      continue;
    }
    try {
      entries += write_entry(kernel.unchecked() ? unchecked : checked, *function, index, kernel);
    } catch (const Error& error) {
      const bool has_remedy = !kernel.unchecked() && is_writable(unchecked, *function, kernel);
      const std::string name = printable(kernel.name());
      refusals.push_back(fmt::format("{}\n  so kernel \"{}\" is refused", error.what(), name));
      if (has_remedy)
        refusals.back() += fmt::format("; an owner who trusts it can type `clpool allow FILE --unchecked {}`", name);
    }
  }
  if (!refusals.empty()) fail(ErrorKind::build_failed, "{}", fmt::join(refusals, "\n"));
  program.set_text(preamble(device, checked, unchecked) + checked.text() + unchecked.text() + entries);
}

}  // namespace clpool
