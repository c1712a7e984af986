#include "worker/compiler/rewrite/form.hpp"

#include <fmt/format.h>

#include <bit>

#include "common/base/text.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/signature.hpp"
#include "worker/launch_abi.hpp"

namespace clpool {

using namespace clang;

namespace {

std::uint64_t required_items(const wire::Kernel& kernel) {
  std::uint64_t items = kernel.required_group().empty() ? 0 : 1;
  for (const std::uint64_t size : kernel.required_group()) items = llvm::SaturatingMultiply(items, size);
  return items;
}

/// What the rewritten kernel's parameters count towards CL_DEVICE_MAX_PARAMETER_SIZE, padding included.
std::uint64_t parameter_bytes(const wire::Kernel& kernel, bool in_buffer) {
  constexpr std::uint64_t pointer = 8;
  std::uint64_t bytes = 0;
  std::uint64_t launch = sizeof(LaunchHeader);
  for (const wire::Parameter& parameter : kernel.parameters()) {
    if (has_window(parameter)) {
      bytes = llvm::alignTo(bytes, pointer) + pointer;
      launch += sizeof(PointerWindow);
    } else if (!in_buffer) {
      bytes = llvm::alignTo(bytes, parameter.type().alignment()) + parameter.type().size();
    }
  }
  return llvm::alignTo(bytes, pointer) + pointer + (in_buffer ? pointer : launch);
}

/// Whether packing leaves a member of a `type`, or of an array of them, off its natural alignment.
bool has_misaligned_member(Unit& unit, QualType type) {
  const RecordDecl* record = unit.context.getBaseElementType(type)->getAsRecordDecl();
  if (!record || !record->getDefinition()) return false;
  const std::uint64_t size = unit.types.size(unit.context.getRecordType(record));
  return llvm::any_of(record->getDefinition()->fields(), [&](const FieldDecl* field) {
    return (unit.types.offset(*field) | size) % unit.types.alignment(field->getType()) != 0 ||
           has_misaligned_member(unit, field->getType());
  });
}

bool keeps_misaligned_member_outside_buffers(Unit& unit, const FunctionDecl& kernel) {
  for (const FunctionDecl* reached : reachable_from(kernel)) {
    for (const Stmt* node : nodes_of(reached->getBody())) {
      const auto* expression = dyn_cast<Expr>(node);
      if (!expression) continue;
      QualType type = expression->getType();
      if (type->isPointerType()) type = type->getPointeeType();
      const LangAS space = address_space(unit.context, type);
      if ((space == LangAS::opencl_private || space == LangAS::opencl_local) && has_misaligned_member(unit, type))
        return true;
    }
  }
  return false;
}

/// NVIDIA's driver keeps address 0 of local memory for null, and aligns the parameters after it.
std::uint64_t reserved_local_bytes(const Unit& unit, const FunctionDecl& function) {
  std::uint64_t bytes = 0;
  if (unit.device.platform() != "NVIDIA CUDA") return bytes;
  for (const ParmVarDecl* parameter : function.parameters()) {
    if (!parameter->getType()->isPointerType()) continue;
    const QualType element = element_type(unit.context, parameter->getType());
    if (address_space(unit.context, element) == LangAS::opencl_local)
      bytes = std::max<std::uint64_t>({bytes, 4, unit.object_alignment(element, LangAS::opencl_local)});
  }
  return bytes;
}

/// Gives the obstacle, if there is one.
std::string fit_to_device(Unit& unit, const FunctionDecl& function, wire::Kernel& kernel) {
  const wire::Device& device = unit.device;
  const WrittenFunction& body = unit.function(function);
  if (kernel.needs_whole_groups() && device.group_form() == wire::Device::NO_FORM)
    return "its items work together, and the device's driver miscompiles that; use another device or driver";
  if (unit.rounds_addresses && keeps_misaligned_member_outside_buffers(unit, function))
    return "the device's driver misplaces the members of a packed struct outside buffers; align them, or use another "
           "device or driver";
  kernel.set_always_checked((kernel.needs_whole_groups() && !unit.trusts_guards) ||
                            (device.cuts_loops() && (kernel.may_loop() || kernel.needs_whole_groups())));

  if (kernel.local_memory() == 0) kernel.set_local_memory(reserved_local_bytes(unit, function));

  const std::uint64_t limit = device.max_parameter_size();
  kernel.set_arguments_in_buffer(limit > 0 && parameter_bytes(kernel, false) > limit);
  if (kernel.arguments_in_buffer() && parameter_bytes(kernel, true) > limit)
    return fmt::format("the device takes at most {} pointer parameters; join some of the buffers", limit / 8 - 2);

  // A CPU's driver would give each item of a group its own copy of the arrays, on one thread's stack.
  constexpr std::uint64_t frames = most_stack_bytes / 2;
  kernel.set_item_loops(unit.item_loops &&
                        (kernel.needs_whole_groups() || body.stack_bytes > frames / device.max_group_items()));
  kernel.set_private_memory(body.stack_bytes);
  if (!kernel.item_loops()) return "";
  std::uint64_t item_bytes = sizeof(std::uint32_t);
  for (const FunctionDecl* reached : reachable_from(function))
    for (const SavedVariable& saved : unit.function(*reached).saved) item_bytes += saved.stride;
  const std::uint64_t room = (most_stack_bytes - std::min(body.stack_bytes, most_stack_bytes)) / item_bytes;
  const std::uint64_t required = required_items(kernel);
  kernel.set_private_memory(llvm::SaturatingAdd(body.stack_bytes, item_bytes));
  kernel.set_max_group_items(std::min(device.max_group_items(), required > 0 ? required : std::bit_floor(room)));
  if (room >= std::max<std::uint64_t>(required, 1)) return "";
  return fmt::format("a group's private variables take more than {} MiB; keep large arrays in a buffer",
                     most_stack_bytes >> 20);
}

}  // namespace

void choose_form(Unit& unit, const FunctionDecl& function, wire::Kernel& kernel) {
  const std::string obstacle = fit_to_device(unit, function, kernel);
  if (obstacle.empty()) return;
  kernel.set_obstacle(fmt::format("kernel \"{}\" cannot run on {}: {}", printable(kernel.name()),
                                  printable(unit.device.name()), obstacle));
}

}  // namespace clpool
