// Arithmetic without undefined behaviour, which an optimiser could use to reason a check away.

#include "worker/compiler/analysis/analyse.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

/// Vectors wrap as they are.
bool can_overflow(BinaryOperatorKind op, QualType type) {
  return (op == BO_Add || op == BO_Sub || op == BO_Mul) && type->isSignedIntegerOrEnumerationType();
}

/// The left operand, if it is a step of the same sum, product or list.
const BinaryOperator* earlier_link(const BinaryOperator& expression) {
  const auto* left = dyn_cast<BinaryOperator>(expression.getLHS()->IgnoreParens());
  if (!left || left->getLHS()->getType()->isPointerType() || left->getRHS()->getType()->isPointerType()) return nullptr;
  const bool alike = left->getOpcode() == expression.getOpcode() || (left->isAdditiveOp() && expression.isAdditiveOp());
  return alike && !left->isComparisonOp() ? left : nullptr;
}

}  // namespace

std::string FunctionWriter::unsigned_name(QualType type) {
  const std::string name = types_.value(type);
  return name.starts_with('u') ? name : name == "long long" ? "unsigned long long" : "u" + name;
}

std::string FunctionWriter::index(const ArraySubscriptExpr& subscript) {
  for (const BinaryOperator* step : index_arithmetic(subscript)) proved_not_to_overflow_.insert(step);
  return value(subscript.getIdx());
}

// Where a proof rules out overflow, signed arithmetic lets the driver step a pointer through a loop.
std::string FunctionWriter::wrapping_name(QualType type, const Expr* operation) {
  std::string name = unsigned_name(type);
  if (!proved_not_to_overflow_.contains(operation) || (name != "uint" && name != "ulong")) return name;
  return fmt::format("CLP_INDEX({}, {})", unit_.spared(operation), name.substr(1));
}

// Oclgrind's optimiser turns negations and shifts into abs and rotate instructions that its interpreter lacks.
std::string FunctionWriter::interpretable(BinaryOperatorKind op, QualType type, const std::string& text) {
  if (!unit_.interpreted || (op != BO_Sub && op != BO_Shl) || !lane_type(type)->isIntegerType() ||
      context_.getTypeSize(lane_type(type)) > 64)
    return text;
  return fmt::format("rotate({}, {})", text, types_.zero(type));
}

// Mesa 22 compares a long that was an int as if it had no sign. Unsigned numbers, shifted by half their range, are
// safe.
std::string FunctionWriter::comparable(const std::string& text, QualType type) {
  if (unit_.device.platform() != "rusticl" || !lane_type(type)->isSignedIntegerType() ||
      context_.getTypeSize(lane_type(type)) != 64)
    return text;
  return fmt::format("(as_{}({}) ^ 1UL << 63)", unsigned_name(type), text);
}

std::string FunctionWriter::operation(const BinaryOperator& expression) {
  const BinaryOperatorKind op = expression.getOpcode();
  const QualType type = expression.getType();
  if (types_.is_emulated(expression.getLHS()->getType()) && op != BO_Comma && !expression.isLogicalOp())
    return emulated_operation(expression);
  if (op == BO_Div || op == BO_Rem) {
    const std::string left = value(expression.getLHS());
    return division(op, type, left, value(expression.getRHS()), *expression.getRHS());
  }
  const std::string links = "(" + chain(expression) + ")";
  return interpretable(op, type, can_overflow(op, type) ? fmt::format("(({}){})", types_.value(type), links) : links);
}

// Without parentheses between the links, as generated code has sums of more terms than a driver lets nest.
std::string FunctionWriter::chain(const BinaryOperator& expression) {
  const auto operand = [&](const Expr* part) {
    if (expression.isLogicalOp()) return truth(part);
    if (expression.isRelationalOp()) return comparable(value(part), part->getType());
    if (!can_overflow(expression.getOpcode(), expression.getType())) return value(part);
    return fmt::format("({}){}", wrapping_name(expression.getType(), &expression), value(part));
  };
  const BinaryOperator* earlier = earlier_link(expression);
  std::string text = earlier && !hoisted_.contains(earlier) ? chain(*earlier) : operand(expression.getLHS());
  text += fmt::format(" {} {}", expression.getOpcodeStr().str(), operand(expression.getRHS()));
  return text;
}

std::string FunctionWriter::arithmetic(BinaryOperatorKind op, QualType type, const std::string& left,
                                       const std::string& right, const Expr* source) {
  if (types_.is_emulated(type)) return emulated_arithmetic(op, type, left, right);
  const std::string sign = BinaryOperator::getOpcodeStr(op).str();
  if (!can_overflow(op, type)) return interpretable(op, type, fmt::format("({} {} {})", left, sign, right));
  return interpretable(op, type,
                       fmt::format("(({0})(({1}){2} {3} ({1}){4}))", types_.value(type), wrapping_name(type, source),
                                   left, sign, right));
}

// x / 0 is x and x % 0 is 0. What is divided by depends on the divisor alone, so that a loop can prepare it once.
std::string FunctionWriter::division(BinaryOperatorKind op, QualType type, const std::string& left,
                                     const std::string& right, const Expr& divisor) {
  if (!lane_type(type)->isIntegerType()) return arithmetic(op, type, left, right);
  if (Expr::EvalResult known; divisor.getType()->isIntegerType() && divisor.EvaluateAsInt(known, context_) &&
                              known.Val.getInt().isStrictlyPositive() && type->isIntegerType())
    return arithmetic(op, type, left, convert(literal(known.Val, divisor.getType()), divisor.getType(), type));
  Steps steps;
  const std::string name = types_.value(type);
  const std::string x = keep(name, left, steps);
  const std::string y = keep(name, right, steps);
  const auto number = [&](const char* text) { return convert(text, context_.IntTy, type); };
  const bool is_signed = lane_type(type)->isSignedIntegerOrEnumerationType();
  const std::string by_minus_one = fmt::format("({} == {})", y, number("(-1)"));
  const std::string traps = fmt::format("({} == {}){}", y, number("0"), is_signed ? " | " + by_minus_one : "");
  // Oclgrind gets the vector form of ?: wrong here.
  const std::string safe = type->isVectorType() ? fmt::format("select({}, {}, {})", y, number("1"), traps)
                                                : fmt::format("({} ? {} : {})", traps, number("1"), y);
  const std::string result = arithmetic(op, type, x, safe);
  if (op == BO_Rem || !is_signed) return steps.then(result);
  const std::string quotient = keep(name, result, steps);
  return steps.then(fmt::format("({} ? {} : {})", by_minus_one, arithmetic(BO_Sub, type, number("0"), x), quotient));
}

std::string FunctionWriter::convert(const std::string& text, QualType from, QualType to) {
  if (context_.hasSameUnqualifiedType(from, to)) return text;
  const std::string name = types_.value(to);
  if (to->isBooleanType()) return fmt::format("((uchar)({}{} != 0))", text, types_.is_emulated(from) ? " << 1" : "");
  if (to->isVectorType() && !from->isVectorType())
    return fmt::format("(({})({}))", name, convert(text, from, lane_type(to)));
  if (to->isVectorType()) return fmt::format("as_{}({})", name, text);
  if (types_.is_emulated(to) || (types_.is_emulated(from) && to->isFloatingType()))
    return emulated_conversion({text, from}, to);
  if (!from->isFloatingType() || !to->isIntegerType()) return fmt::format("(({}){})", name, text);
  const std::uint64_t bits = context_.getTypeSize(to);
  return fmt::format("(({}){})", name, saturate(text, from, bits < 32 ? "int" : bits > 64 ? "long" : name, ""));
}

std::string FunctionWriter::saturate(const std::string& text, QualType from, std::string_view to,
                                     std::string_view rounding) {
  if (types_.is_emulated(from)) return emulated_to_integer({text, from}, to, rounding);
  Steps steps;
  const std::string x = keep(types_.value(from), text, steps);
  return steps.then(fmt::format("convert_{0}_sat{1}({2} == {2} ? {2} : {3})", to, rounding, x, types_.zero(from)));
}

}  // namespace clpool
