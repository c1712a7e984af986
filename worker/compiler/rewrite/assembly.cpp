// Inline assembly. A checked kernel may have NVIDIA's PTX, as far as that only computes on registers.

#include <clpool/error.hpp>

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"
#include "worker/compiler/rewrite/ptx.hpp"

namespace clpool {

using namespace clang;

std::string FunctionWriter::assembly(const GCCAsmStmt& node) {
  if (node.isAsmGoto()) refuse(node, "asm goto is not supported");
  if (has_emulated_operand(node)) refuse_emulated(node, "inline assembly");
  if (unit_.checked) return checked_assembly(node);
  const auto operand = [](StringRef name, StringRef constraint, const std::string& text) {
    return fmt::format("{}{}({})", name.empty() ? "" : "[" + name.str() + "]", string_literal(constraint), text);
  };
  Steps steps;
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
  std::vector<std::string> clobbers;
  inputs.reserve(node.getNumInputs());
  clobbers.reserve(node.getNumClobbers());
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

// The instructions see only temporaries, which are loaded and stored with the usual checks.
std::string FunctionWriter::checked_assembly(const GCCAsmStmt& node) {
  if (!unit_.device.vendor().starts_with("NVIDIA")) refuse(node, "inline assembly cannot be checked on this device");
  std::string instructions;
  try {
    instructions = register_only_ptx(node.getAsmString()->getString(), node.getNumOutputs(),
                                     node.getNumOutputs() + node.getNumInputs());
  } catch (const Error& error) {
    refuse(node, error.what());
  }
  const auto register_class = [&](StringRef constraint, const Expr* operand, StringRef allowed) {
    constraint = constraint.ltrim("=+&");
    if (constraint.size() != 1 || !allowed.contains(constraint) || !operand->getType()->isArithmeticType())
      refuse(*operand, "an operand of inline PTX must be a number, under one of the constraints h, r, l, f, d and n");
    return constraint.str();
  };
  Steps before;
  Steps after;
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
  for (unsigned i = 0; i < node.getNumOutputs(); ++i) {
    const Expr* output = node.getOutputExpr(i);
    const std::string kind = register_class(node.getOutputConstraint(i), output, "hrlfd");
    const Place to = place(output, true, before);
    // An output that the instructions leave alone is zero, rather than undefined.
    const std::string start = node.isOutputPlusConstraint(i) ? load(to) : types_.zero(to.type);
    const std::string kept = keep(types_.value(to.type), start, before);
    outputs.push_back(fmt::format("\"+{}\"({})", kind, kept));
    after.text += store(to, kept) + ", ";
  }
  for (unsigned i = 0; i < node.getNumInputs(); ++i) {
    const Expr* input = node.getInputExpr(i);
    const std::string kind = register_class(node.getInputConstraint(i), input, "hrlfdn");
    const auto constant = kind == "n" ? folded(*input) : std::nullopt;
    inputs.push_back(fmt::format("\"{}\"({})", kind, constant ? *constant : keep(input, before)));
  }
  return fmt::format("{};\n__asm__ {}({} : {} : {});\n{};\n", before.then("(void)0"),
                     node.isVolatile() ? "volatile" : "", string_literal(instructions), fmt::join(outputs, ", "),
                     fmt::join(inputs, ", "), after.then("(void)0"));
}

}  // namespace clpool
