#include "worker/compiler/rewrite/rewrite.hpp"

#include <fmt/format.h>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/kernel/obstacle.hpp"
#include "worker/compiler/doubles/library.hpp"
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
    const bool wanted = name.endswith("_atomics") || name.endswith("_fp16") ||
                        (name.endswith("_fp64") && !device.emulates_f64()) || name.endswith("_3d_image_writes");
    if (wanted && name.startswith("cl_khr_") && clang::isValidAsciiIdentifier(name))
      text += fmt::format("#pragma OPENCL EXTENSION {} : enable\n", extension);
  }
  for (std::size_t word = 0; word * 64 < checked.checks.size(); ++word)
    text += fmt::format("#ifndef CLPOOL_SPARED_{0}\n#define CLPOOL_SPARED_{0} 0UL\n#endif\n", word);
  return fmt::format(
      "{}#define CLP_CPU {:d}\n#define CLP_LOCALS {}\n#define CLP_SAVED {}\n{}", text,
      device.kind() == wire::Device::CPU, std::max<std::size_t>({checked.local_slots(), unchecked.local_slots(), 1}),
      std::max<std::size_t>({checked.saved_slots(), unchecked.saved_slots(), 1}), compiler_text("runtime.cl"));
}

bool is_writable_unchecked(const clang::ASTContext& context, const wire::Device& device,
                           const clang::FunctionDecl& function, wire::Kernel kernel) {
  try {
    wire::CompiledProgram scratch;
    const CheckNumbers none;
    Unit unit(context, device, none, scratch, false);
    write_entry(unit, function, 0, kernel);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// False if it has refused a kernel, and so left parts of that in the text.
bool write_program(const clang::ASTContext& context, const wire::Device& device, const CheckNumbers& checks,
                   wire::CompiledProgram& program) {
  program.clear_sites();
  program.clear_objects();
  Unit checked(context, device, checks, program, true);
  Unit unchecked(context, device, checks, program, false);
  std::string entries;
  bool whole = true;
  const auto functions = kernels_of(context);
  for (int index = 0; index < program.kernels_size(); ++index) {
    wire::Kernel& kernel = *program.mutable_kernels(index);
    if (!kernel.obstacle().empty()) continue;
    try {
      entries +=
          fmt::format("#if CLP_BUILDS({})\n{}#endif\n", index,
                      write_entry(kernel.unchecked() ? unchecked : checked, *functions.at(index), index, kernel));
    } catch (const Error& error) {
      whole = false;
      refuse_kernel(kernel, error);
      if (kernel.unchecked() || !is_writable_unchecked(context, device, *functions.at(index), kernel)) continue;
      *kernel.mutable_obstacle() +=
          fmt::format("; an owner who trusts it can type `clpool allow FILE --unchecked {}`", printable(kernel.name()));
    }
  }
  const bool images = llvm::any_of(program.kernels(), uses_images);
  const std::string functions_text = checked.text() + unchecked.text();
  program.set_text(preamble(device, checked, unchecked) + std::string(images ? compiler_text("images.cl") : "") +
                   (device.emulates_f64() ? f64_library_for(functions_text, checked.interpreted) : "") +
                   functions_text + entries);
  return whole;
}

}  // namespace

void refuse_kernel(wire::Kernel& kernel, const Error& reason) {
  kernel.set_refused(true);
  kernel.set_obstacle(fmt::format("{}, so kernel \"{}\" is refused", reason.what(), printable(kernel.name())));
}

void rewrite(const clang::ASTContext& context, const wire::Device& device, const CheckNumbers& checks,
             wire::CompiledProgram& program) {
  for (wire::Kernel& kernel : *program.mutable_kernels())
    if (const auto obstacle = obstacle_to(kernel, device); obstacle && !kernel.refused())
      kernel.set_obstacle(obstacle->what());
  while (!write_program(context, device, checks, program)) {
  }
}

}  // namespace clpool
