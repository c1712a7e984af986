// Emulated doubles. Each is a ulong with the same bits, so memory, bounds and proofs are as for native ones. Only what
// computes with them is written anew, as calls of f64_arithmetic.cl and f64_functions.cl, one for each lane.

#include <llvm/ADT/StringSwitch.h>

#include "worker/compiler/doubles/library.hpp"
#include "worker/compiler/doubles/narrowing.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

const char* f64_function_for(BinaryOperatorKind op) {
  static const std::map<BinaryOperatorKind, const char*> functions{
      {BO_Add, "f64_add"},    {BO_Sub, "f64_subtract"}, {BO_Mul, "f64_multiply"},   {BO_Div, "f64_divide"},
      {BO_LT, "f64_isless"},  {BO_GT, "f64_isgreater"}, {BO_LE, "f64_islessequal"}, {BO_GE, "f64_isgreaterequal"},
      {BO_EQ, "f64_isequal"}, {BO_NE, "f64_isnotequal"}};
  return functions.at(op);
}

/// The mode that a name such as "convert_int_sat_rtp" asks for.
std::string f64_rounding_in(StringRef name, const char* otherwise) {
  const StringRef mode = name.substr(name.find("_rt"));
  return mode.empty() ? otherwise : "F64" + mode.upper();
}

bool is_sum_or_product(const BinaryOperator* operation) {
  return operation && (operation->isAdditiveOp() || operation->isMultiplicativeOp());
}

/// Whether it is only literals, and arithmetic on doubles between them.
bool is_made_of_literals(const Expr* expression) {
  expression = expression->IgnoreParens();
  if (isa<FloatingLiteral, IntegerLiteral>(expression)) return true;
  if (!expression->getType()->isSpecificBuiltinType(BuiltinType::Double)) return false;
  if (const auto* conversion = dyn_cast<CastExpr>(expression)) return is_made_of_literals(conversion->getSubExpr());
  if (const auto* sign = dyn_cast<UnaryOperator>(expression))
    return sign->getOpcode() == UO_Minus && is_made_of_literals(sign->getSubExpr());
  const auto* operation = dyn_cast<BinaryOperator>(expression);
  return is_sum_or_product(operation) && is_made_of_literals(operation->getRHS()) &&
         is_made_of_literals(operation->getLHS());
}

std::string with_lanes_of(std::string_view scalar, QualType type) {
  return type->isVectorType() ? fmt::format("{}{}", scalar, lane_count(type)) : std::string(scalar);
}

}  // namespace

std::optional<std::string> FunctionWriter::double_constant(const Expr& expression) {
  const bool known =
      is_narrowed_literal(expression) || (types_.is_emulated(expression.getType()) && is_made_of_literals(&expression));
  return known ? folded(expression) : std::nullopt;
}

bool FunctionWriter::has_emulated_operand(const Stmt& node) const {
  const auto is_emulated = [&](const Stmt* part) {
    if (!isa_and_nonnull<Expr>(part)) return false;
    const QualType type = clang::cast<Expr>(part)->getType();
    return types_.is_emulated(type->isPointerType() ? type->getPointeeType() : type);
  };
  return is_emulated(&node) || llvm::any_of(node.children(), is_emulated);
}

std::vector<std::string> FunctionWriter::lane_calls(std::string_view function, std::vector<Operand> operands,
                                                    std::string_view more, Steps& steps) {
  unsigned lanes = 1;
  for (const Operand& operand : operands) lanes = std::max(lanes, lane_count(operand.type));
  if (lanes > 1)
    for (auto& [text, type] : operands) text = keep(types_.value(type), text, steps);
  std::vector<std::string> calls;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    std::vector<std::string> arguments;
    arguments.reserve(operands.size());
    for (const auto& [text, type] : operands)
      arguments.push_back(text + (type->isVectorType() ? lane_suffix(lane) : ""));
    if (!more.empty()) arguments.emplace_back(more);
    calls.push_back(fmt::format("{}({})", function, fmt::join(arguments, ", ")));
  }
  return calls;
}

std::string FunctionWriter::each_lane(std::string_view result, std::string_view function, std::vector<Operand> operands,
                                      std::string_view more) {
  Steps steps;
  const auto calls = lane_calls(function, std::move(operands), more, steps);
  if (calls.size() == 1) return fmt::format("(({}){})", result, calls[0]);
  const std::string lane = fmt::format("({})", StringRef(result).rtrim("0123456789").str());
  return steps.then(fmt::format("(({})({}{}))", result, lane, fmt::join(calls, ", " + lane)));
}

std::string FunctionWriter::emulated_test(QualType result, std::string_view function, std::vector<Operand> operands) {
  const std::string truths = each_lane(types_.value(result), function, std::move(operands));
  return result->isVectorType() ? fmt::format("(-{})", truths) : truths;
}

std::string FunctionWriter::emulated_arithmetic(BinaryOperatorKind op, QualType type, const std::string& left,
                                                const std::string& right) {
  return each_lane(types_.value(type), f64_function_for(op), {{left, type}, {right, type}});
}

// The steps of a long sum follow each other, as a driver would not let their calls nest.
std::string FunctionWriter::emulated_operation(const BinaryOperator& expression) {
  const QualType type = expression.getLHS()->getType();
  if (expression.isComparisonOp())
    return emulated_test(expression.getType(), f64_function_for(expression.getOpcode()),
                         {{value(expression.getLHS()), type}, {value(expression.getRHS()), type}});
  std::vector links{&expression};
  for (;;) {
    const auto* earlier = dyn_cast<BinaryOperator>(links.back()->getLHS()->IgnoreParens());
    if (!is_sum_or_product(earlier) || hoisted_.contains(earlier) || is_made_of_literals(earlier)) break;
    links.push_back(earlier);
  }
  Steps steps;
  std::string result = value(links.back()->getLHS());
  for (const BinaryOperator* link : llvm::reverse(links)) {
    result = emulated_arithmetic(link->getOpcode(), type, result, value(link->getRHS()));
    if (link != &expression) result = keep(types_.value(type), result, steps);
  }
  return steps.then(result);
}

std::string FunctionWriter::emulated_to_integer(const Operand& from, StringRef to, StringRef rounding) {
  StringRef lane = to.rtrim("0123456789");
  const bool is_unsigned = lane.consume_front("u");
  const int bits = llvm::StringSwitch<int>(lane).Case("char", 8).Case("short", 16).Case("int", 32).Default(64);
  const std::uint64_t highest = llvm::maxUIntN(bits - (is_unsigned ? 0 : 1));
  return each_lane(
      to, "f64_to_integer", {from},
      fmt::format("{}, {}UL, {}UL", f64_rounding_in(rounding, "F64_RTZ"), is_unsigned ? 0 : highest + 1, highest));
}

std::string FunctionWriter::emulated_to_half(const Operand& from, StringRef rounding) {
  return each_lane(with_lanes_of("float", from.type), "f64_to_half", {from}, f64_rounding_in(rounding, "F64_RTE"));
}

std::string FunctionWriter::emulated_conversion(const Operand& from, QualType to, StringRef rounding) {
  const QualType source = lane_type(from.type);
  const QualType target = lane_type(to);
  const std::string name = types_.value(to);
  const std::string mode = f64_rounding_in(rounding, "F64_RTE");
  if (types_.is_emulated(source)) {
    if (types_.is_emulated(target)) return from.text;
    if (target->isIntegerType()) return emulated_to_integer(from, name, rounding);
    if (context_.getTypeSize(target) == 32) return each_lane(name, "f64_to_float", {from}, mode);
    return fmt::format("convert_{}({})", name, emulated_to_half(from, rounding));
  }
  if (context_.getTypeSize(source) > 64) throw TypeTable::Unsupported{source};
  if (source->isFloatingType()) return each_lane(name, "f64_from_float", {from});
  return each_lane(name, source->isSignedIntegerOrEnumerationType() ? "f64_from_signed" : "f64_from_unsigned", {from},
                   mode);
}

std::string FunctionWriter::emulated_call(const CallExpr& expression, StringRef name) {
  const QualType type = expression.getType();
  std::vector<Operand> operands;
  for (const Expr* argument : expression.arguments()) operands.push_back({value(argument), argument->getType()});
  if (name.startswith("convert_")) return emulated_conversion(operands[0], type, name);
  if (llvm::is_contained<StringRef>({"select", "bitselect", "shuffle", "shuffle2"}, name))
    return fmt::format("{}({})", name.str(), fmt::join(llvm::map_range(operands, std::mem_fn(&Operand::text)), ", "));
  if (llvm::is_contained<StringRef>({"dot", "cross", "length", "distance", "normalize"}, name))
    return emulated_geometry(name, std::move(operands));
  const std::string function = "f64_" + name.str();
  if (!is_in_f64_library(function)) refuse_emulated(expression, fmt::format("the function \"{}\"", name.str()));
  if (name.startswith("is") || name == "signbit") return emulated_test(type, function, std::move(operands));
  return each_lane(types_.value(type), function, std::move(operands));
}

std::string FunctionWriter::emulated_geometry(StringRef name, std::vector<Operand> operands) {
  const QualType type = operands[0].type;
  const unsigned lanes = lane_count(type);
  Steps steps;
  if (name == "dot") {
    std::string sum;
    for (const std::string& product : lane_calls("f64_multiply", std::move(operands), "", steps))
      sum = sum.empty() ? product : fmt::format("f64_add({}, {})", sum, product);
    return steps.then(sum);
  }
  if (name == "distance") {
    operands = {{emulated_arithmetic(BO_Sub, type, operands[0].text, operands[1].text), type}};
    name = "length";
  }
  std::vector<std::string> padded;
  for (const Operand& operand : operands) {
    std::string text = operand.text;
    for (unsigned lane = lanes; lane < 4; ++lane) text += ", 0UL";
    padded.push_back("(ulong4)(" + text + ")");
  }
  const std::string call = fmt::format("f64_{}({})", name.str(), fmt::join(padded, ", "));
  return name == "length" ? call : call + lane_suffix(ArrayRef<unsigned>({0, 1, 2, 3}).take_front(lanes));
}

std::string FunctionWriter::emulated_pair(const CallExpr& expression, StringRef name,
                                          const std::vector<std::string>& arguments, const Operand& second) {
  std::vector<Operand> operands;
  operands.reserve(arguments.size());
  for (unsigned i = 0; i < arguments.size(); ++i) operands.push_back({arguments[i], expression.getArg(i)->getType()});
  Steps steps;
  std::vector<std::string> firsts;
  for (const std::string& call : lane_calls("f64_" + name.str(), std::move(operands), "", steps)) {
    const std::string pair = keep("ulong2", call, steps);
    const std::string lane = second.type->isVectorType() ? lane_suffix(static_cast<unsigned>(firsts.size())) : "";
    steps.text += fmt::format("{}{} = {}.y, ", second.text, lane, pair);
    firsts.push_back(pair + ".x");
  }
  return steps.then(fmt::format("(({})({}))", types_.value(expression.getType()), fmt::join(firsts, ", ")));
}

void FunctionWriter::refuse_emulated(const Stmt& node, std::string_view what) const {
  refuse(node, fmt::format("{} cannot take emulated doubles; convert them to float, or use --f64 native", what));
}

}  // namespace clpool
