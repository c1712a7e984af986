// printf, with a format that is rebuilt to match its arguments exactly, as drivers trust it.

#include <llvm/Support/Regex.h>

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

const StringLiteral* literal_text(const Expr* expression) {
  expression = expression->IgnoreParenImpCasts();
  if (const auto* name = dyn_cast<PredefinedExpr>(expression)) return name->getFunctionName();
  const VarDecl* named = variable_named(expression);
  if (named && named->hasInit() && named->getType().getAddressSpace() == LangAS::opencl_constant)
    expression = named->getInit()->IgnoreParenImpCasts();
  const auto* text = dyn_cast<StringLiteral>(expression);
  return text && text->isOrdinary() ? text : nullptr;
}

}  // namespace

std::string FunctionWriter::print(const CallExpr& expression) {
  const StringLiteral* given = expression.getNumArgs() > 0 ? literal_text(expression.getArg(0)) : nullptr;
  if (!given) refuse(expression, "the format of printf must be a string literal");
  static const llvm::Regex specification(
      R"(^(%[-+ #0]{0,5}[0-9]{0,3}(\.[0-9]{0,2})?)(v[0-9]+)?(hh|hl|h|ll|l|z)?([diouxXfFeEgGaAcsp]))");
  std::string format;
  std::string arguments;
  unsigned next = 1;
  for (StringRef rest = given->getString().split('\0').first; !rest.empty();) {
    SmallVector<StringRef> parts{rest.take_front(rest.startswith("%%") ? 2 : 1)};
    if (parts[0] != "%") {
      format += parts[0];
    } else if (!specification.match(rest.take_front(24), &parts)) {
      refuse(expression, fmt::format("printf does not support the format at \"{}\"", rest.take_front(12).str()));
    } else if (next == expression.getNumArgs()) {
      refuse(expression, fmt::format("printf has no argument for \"{}\"", parts[0].str()));
    } else {
      std::string modifiers = (parts[3] + parts[4]).str();
      arguments += ", " + printed_argument(expression.getArg(next++), parts[5][0], modifiers);
      format += parts[5] == "p" ? "%#lx" : (parts[1] + modifiers + parts[5]).str();
    }
    rest = rest.drop_front(parts[0].size());
  }
  return side_effects(expression, next).then(fmt::format("printf({}{})", string_literal(format), arguments));
}

std::string FunctionWriter::printed_argument(const Expr* argument, char conversion, std::string& modifiers) {
  if (conversion == 's') {
    modifiers.clear();
    if (const auto* choice = dyn_cast<ConditionalOperator>(argument->IgnoreParenImpCasts())) {
      if (waits(choice) || hoisted_.contains(argument->IgnoreParens()))
        refuse(*choice, "this printf both chooses a string and comes to a barrier; move the barrier before it");
      return fmt::format("({} ? {} : {})", truth(choice->getCond()),
                         printed_argument(choice->getTrueExpr(), 's', modifiers),
                         printed_argument(choice->getFalseExpr(), 's', modifiers));
    }
    const StringLiteral* text = literal_text(argument);
    if (!text) refuse(*argument, "the argument for %s must be a string literal");
    return string_literal(text->getString());
  }
  if (conversion == 'p' && argument->getType()->isPointerType()) return numeric_address(argument);
  // The driver promotes a float as its device needs.
  if (const auto* promotion = dyn_cast<ImplicitCastExpr>(argument);
      promotion && promotion->getCastKind() == CK_FloatingCast)
    argument = promotion->getSubExpr();

  const QualType type = argument->getType();
  const bool wants_float = StringRef("fFeEgGaA").contains(conversion);
  const std::string lanes = type->isVectorType() ? fmt::format("v{}", lane_count(type)) : "";
  const bool right_lanes = modifiers.substr(0, modifiers.find_first_of("hlz")) == lanes;
  if (conversion == 'p' || (conversion == 'c' && type->isVectorType()) || !right_lanes ||
      !(wants_float ? lane_type(type)->isFloatingType() : lane_type(type)->isIntegerType()))
    refuse(*argument, fmt::format("this {} does not fit printf's %{}{}", type.getAsString(), modifiers, conversion));

  if (types_.is_emulated(type)) refuse_emulated(*argument, "printf");

  if (type->isVectorType()) {
    const std::uint64_t size = types_.size(lane_type(type));
    modifiers = lanes + (size == 1 ? "hh" : size == 2 ? "h" : size == 4 ? "hl" : "l");
    return value(argument);
  }
  if (wants_float || conversion == 'c' || modifiers == "hl") modifiers.clear();
  // Without doubles a constant is a float, but Clang merges that conversion with the promotion.
  if (const auto* constant = dyn_cast<FloatingLiteral>(argument); constant && !unit_.device.fp64())
    return literal(APValue(llvm::APFloat(static_cast<float>(constant->getValueAsApproximateDouble()))),
                   context_.FloatTy);
  if (wants_float) return type->isHalfType() ? "(float)" + value(argument) : value(argument);
  if (modifiers == "ll" || modifiers == "z") modifiers = "l";
  return (modifiers == "l" ? "(long)" : "(int)") + value(argument);
}

}  // namespace clpool
