// Constants and initializer lists.

#include <cmath>

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

std::optional<std::string> FunctionWriter::folded(const Expr& expression, bool stored) {
  Expr::EvalResult result;
  if (!expression.EvaluateAsRValue(result, context_) || result.HasSideEffects) return {};
  if (!result.Val.isInt() && !result.Val.isFloat() && !result.Val.isVector()) return {};
  return literal(result.Val, expression.getType(), stored);
}

std::string FunctionWriter::literal(const APValue& constant, QualType type, bool stored) {
  const std::string name = stored ? types_.stored(type) : types_.value(type);
  if (constant.isVector()) {
    std::vector<std::string> lanes(constant.getVectorLength());
    for (unsigned i = 0; i < lanes.size(); ++i) lanes[i] = literal(constant.getVectorElt(i), lane_type(type));
    if (stored && lanes.size() == 3) lanes.push_back(types_.zero(lane_type(type)));
    return fmt::format("(({})({}))", name, fmt::join(lanes, ", "));
  }
  if (constant.isInt()) {
    const llvm::APSInt& number = constant.getInt();
    std::string digits = llvm::toString(number, 10);
    if (name == "int" && number.isNonNegative()) return digits;
    if (number.getBitWidth() > 64) return fmt::format("(({}){}ULL)", name, digits);
    return fmt::format("(({}){}UL)", name, digits);
  }
  if (types_.is_emulated(type)) return fmt::format("({:#x}UL)", constant.getFloat().bitcastToAPInt().getZExtValue());
  const double number = constant.getFloat().convertToDouble();
  const char* sign = std::signbit(number) ? "-" : "";
  if (!std::isfinite(number)) return fmt::format("(({}){}{})", name, sign, std::isnan(number) ? "NAN" : "INFINITY");
  if (type->isSpecificBuiltinType(BuiltinType::Double) && name != "double") throw TypeTable::Unsupported{type};
  return fmt::format("(({}){:a}{})", name, number, name == "double" ? "" : "f");
}

std::string FunctionWriter::list_value(const InitListExpr& list) {
  const QualType type = list.getType();
  if (list.getNumInits() == 0 && !type->isAggregateType()) return types_.zero(type);
  if (list.isTransparent()) return value(list.getInit(0));
  if (!type->isVectorType()) {
    if (!type->isAggregateType()) return value(list.getInit(0));
    return fmt::format("(({}){})", types_.value(type), initializer(&list, false));
  }
  std::vector<std::string> parts;
  unsigned lanes = 0;
  for (const Expr* part : list.inits()) {
    parts.push_back(value(part));
    lanes += lane_count(part->getType());
  }
  for (; lanes < lane_count(type); ++lanes) parts.push_back(types_.zero(lane_type(type)));
  return fmt::format("(({})({}))", types_.value(type), fmt::join(parts, ", "));
}

std::string FunctionWriter::initializer(const Expr* expression, bool constant) {
  expression = expression->IgnoreParens();
  const QualType type = expression->getType();
  if (const auto* text = dyn_cast<StringLiteral>(expression)) return string_initializer(*text);
  const auto* list = dyn_cast<InitListExpr>(expression);
  if (const auto* compound = dyn_cast<CompoundLiteralExpr>(expression->IgnoreImpCasts()); compound && constant)
    list = dyn_cast<InitListExpr>(compound->getInitializer()->IgnoreImpCasts());
  if (!list || !type->isAggregateType()) {
    if (!constant) return types_.to_stored(type, value(expression));
    const auto known = folded(*expression, true);
    if (!known) refuse(*expression, "a table in constant memory can hold only numbers");
    return *known;
  }
  if (list->isTransparent() || list->isStringLiteralInit()) return initializer(list->getInit(0), constant);

  std::vector<std::string> parts;
  const auto add = [&](const std::string& designator, const Expr* part) {
    if (part && types_.size(part->getType()) == 0 && part->HasSideEffects(context_))
      refuse(*part, "this member has no size, so give its side effects a statement of their own");
    if (part && !isa<ImplicitValueInitExpr>(part) && types_.size(part->getType()) > 0)
      parts.push_back(fmt::format("{} = {}", designator, initializer(part, constant)));
  };
  if (type->isArrayType()) {
    for (unsigned i = 0; i < list->getNumInits(); ++i) add(fmt::format(".e[{}]", i), list->getInit(i));
  } else if (const FieldDecl* chosen = list->getInitializedFieldInUnion(); chosen && list->getNumInits() > 0) {
    add(types_.member(*chosen), list->getInit(0));
  } else {
    for (const FieldDecl* field : type->getAsRecordDecl()->fields())
      if (field->getFieldIndex() < list->getNumInits())
        add(types_.member(*field), list->getInit(field->getFieldIndex()));
  }
  return fmt::format("{{{}}}", fmt::join(parts, ", "));
}

std::string FunctionWriter::string_initializer(const StringLiteral& text) {
  const std::uint64_t room = context_.getAsConstantArrayType(text.getType())->getSize().getZExtValue();
  std::vector<std::uint32_t> units(std::min<std::uint64_t>(room, text.getLength() + 1));
  for (std::size_t i = 0; i < units.size() && i < text.getLength(); ++i) units[i] = text.getCodeUnit(i);
  return fmt::format("{{{{{}}}}}", fmt::join(units, ", "));
}

}  // namespace clpool
