// Expressions, by their kind.

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

std::string FunctionWriter::value(const Expr* expression) {
  if (const auto found = hoisted_.find(expression->IgnoreParens()); found != hoisted_.end()) return found->second;
  try {
    // The driver keeps a large struct on the stack, even as a value that no variable holds.
    constexpr std::uint64_t largest_in_registers = 128;
    const QualType type = expression->getType();
    if (expression->isPRValue() && type->isRecordType() && types_.size(type) > largest_in_registers)
      written_.stack_bytes = llvm::SaturatingAdd(written_.stack_bytes, types_.size(type));
    return unguarded_value(*expression->IgnoreParens());
  } catch (const TypeTable::Unsupported& unsupported) {
    refuse(*expression, unsupported.message());
  }
}

std::string FunctionWriter::unguarded_value(const Expr& expression) {
  // Outside a call's arguments, one can only be discarded.
  if (is_handle(expression.getType())) return handle(&expression).facts;
  if (auto constant = double_constant(expression)) return *constant;
  if (const auto* node = dyn_cast<CastExpr>(&expression)) return cast(*node);
  if (const auto* node = dyn_cast<BinaryOperator>(&expression)) return binary(*node);
  if (const auto* node = dyn_cast<UnaryOperator>(&expression)) return unary(*node);
  if (const auto* node = dyn_cast<CallExpr>(&expression)) return call(*node);
  if (const auto* node = dyn_cast<InitListExpr>(&expression)) return list_value(*node);
  if (const auto* node = dyn_cast<CompoundLiteralExpr>(&expression)) return value(node->getInitializer());
  if (const auto* node = dyn_cast<ExtVectorElementExpr>(&expression)) return swizzle(*node);
  if (const auto* node = dyn_cast<AsTypeExpr>(&expression)) return reinterpret(node->getSrcExpr(), node->getType());
  if (const auto* node = dyn_cast<StmtExpr>(&expression)) return statement_expression(*node);
  if (const auto* node = dyn_cast<ConstantExpr>(&expression)) return value(node->getSubExpr());
  if (const auto* node = dyn_cast<StringLiteral>(&expression))
    return fmt::format("(({}){})", types_.value(node->getType()), string_initializer(*node));
  if (const auto* node = dyn_cast<AbstractConditionalOperator>(&expression)) return conditional(*node);
  if (const auto* node = dyn_cast<ConvertVectorExpr>(&expression)) return converted_vector(*node);
  if (const auto* node = dyn_cast<ShuffleVectorExpr>(&expression)) return shuffled_vector(*node);
  if (isa<ImplicitValueInitExpr>(expression)) return types_.zero(expression.getType());
  if (expression.isGLValue() || isa<MemberExpr, ArraySubscriptExpr>(expression)) return read(&expression);
  if (auto constant = folded(expression)) return *constant;
  refuse(expression,
         fmt::format("this kind of expression ({}) is not standard OpenCL C", expression.getStmtClassName()));
}

FunctionWriter::Steps FunctionWriter::shared_operand(const AbstractConditionalOperator& expression) {
  Steps steps;
  if (const auto* shortened = dyn_cast<BinaryConditionalOperator>(&expression))
    hoisted_[shortened->getOpaqueValue()] = "(" + keep(shortened->getCommon(), steps) + ")";
  return steps;
}

std::string FunctionWriter::conditional(const AbstractConditionalOperator& expression) {
  const Steps steps = shared_operand(expression);
  const std::string condition = truth(expression.getCond());
  const std::string yes = value(expression.getTrueExpr());
  std::string no = value(expression.getFalseExpr());
  if (isa<ConditionalOperator>(expression.getFalseExpr()->IgnoreParens())) no = no.substr(1, no.size() - 2);
  return steps.then(fmt::format("({} ? {} : {})", condition, yes, no));
}

std::string FunctionWriter::truth(const Expr* expression) {
  // Without the sign, as -0 is false too.
  if (types_.is_emulated(expression->getType())) return fmt::format("({} << 1)", value(expression));
  return expression->getType()->isPointerType() ? fmt::format("({} != 0)", numeric_address(expression))
                                                : value(expression);
}

std::string FunctionWriter::cast(const CastExpr& expression) {
  const Expr* operand = expression.getSubExpr();
  const QualType type = expression.getType();
  switch (expression.getCastKind()) {
    case CK_LValueToRValue:
    case CK_NoOp:
      return value(operand);
    case CK_ToVoid:
      return fmt::format("((void){})", value(operand));
    case CK_ArrayToPointerDecay:
      return expose(operand);
    case CK_NullToPointer:
    case CK_ZeroToOCLOpaqueType:
      return types_.zero(type);
    case CK_IntegralCast:
    case CK_IntegralToBoolean:
    case CK_IntegralToFloating:
    case CK_FloatingCast:
    case CK_FloatingToBoolean:
    case CK_FloatingToIntegral:
    case CK_VectorSplat:
      return convert(value(operand), operand->getType(), type);
    case CK_BooleanToSignedIntegral:
      return fmt::format("(({})-{})", types_.value(type), value(operand));
    case CK_PointerToBoolean:
      return fmt::format("((uchar){})", truth(operand));
    case CK_PointerToIntegral:
      return fmt::format("(({}){})", types_.value(type), numeric_address(operand));
    case CK_BitCast:
    case CK_AddressSpaceConversion:
    case CK_IntegralToPointer:
      return type->isPointerType() ? pointer_cast(expression) : reinterpret(operand, type);
    default:
      refuse(expression, fmt::format("this conversion ({}) cannot be made safe", expression.getCastKindName()));
  }
}

std::string FunctionWriter::pointer_cast(const CastExpr& expression) {
  const Expr* operand = expression.getSubExpr();
  const QualType type = expression.getType();
  if (operand->IgnoreParenCasts()->isNullPointerConstant(function_.getASTContext(), Expr::NPC_NeverValueDependent))
    return types_.zero(type);
  if (!unit_.checked) return fmt::format("(({})(size_t){})", types_.value(type), value(operand));
  if (!operand->getType()->isPointerType())
    refuse(expression, "a pointer made from an integer has no bounds; add an offset to a pointer instead");
  if (pointee_space(type) != pointee_space(operand->getType()))
    refuse(expression, "a pointer cannot change its address space");
  const QualType from = context_.getBaseElementType(operand->getType()->getPointeeType());
  const QualType to = context_.getBaseElementType(type->getPointeeType());
  if (pointee_space(type) == LangAS::opencl_private && !types_.may_share_memory(from, to))
    refuse(expression, "this cast would let memory that holds a pointer be used as something else");
  constexpr std::uint64_t buffer_alignment = 128;
  if (types_.alignment(to) > std::max(buffer_alignment, types_.alignment(from)))
    refuse(expression, fmt::format("a cast can align a pointer to {} bytes at most", buffer_alignment));
  return value(operand);
}

std::string FunctionWriter::reinterpret(const Expr* operand, QualType type) {
  if (!lane_type(type)->isArithmeticType() || !lane_type(operand->getType())->isArithmeticType())
    refuse(*operand, "only numbers and vectors can be reinterpreted");
  return fmt::format("as_{}({})", types_.value(type), types_.to_stored(operand->getType(), value(operand)));
}

std::string FunctionWriter::unary(const UnaryOperator& expression) {
  const Expr* operand = expression.getSubExpr();
  const QualType type = expression.getType();
  if (expression.isIncrementDecrementOp()) return increment(expression);
  switch (expression.getOpcode()) {
    case UO_AddrOf:
      return expose(operand);
    case UO_Deref:
      return type->isVoidType() ? fmt::format("((void){})", value(operand)) : read(&expression);
    case UO_Plus:
      return value(operand);
    case UO_Minus:
      if (type->isIntegerType()) return arithmetic(BO_Sub, type, types_.zero(type), value(operand));
      if (types_.is_emulated(type)) return fmt::format("({} ^ F64_SIGN)", value(operand));
      return fmt::format("(-{})", value(operand));
    case UO_Not:
      return fmt::format("(~{})", value(operand));
    case UO_LNot:
      return fmt::format("(!{})", truth(operand));
    default:
      refuse(expression, "this operator is not standard OpenCL C");
  }
}

std::string FunctionWriter::binary(const BinaryOperator& expression) {
  if (expression.isAssignmentOp() || expression.isAdditiveOp()) {
    if (expression.getFPFeaturesInEffect(context_.getLangOpts()).getFPContractMode() == LangOptions::FPM_Off)
      contracts_ = false;
  }
  if (expression.isAssignmentOp()) return assignment(expression);
  const bool on_pointers =
      expression.getLHS()->getType()->isPointerType() || expression.getRHS()->getType()->isPointerType();
  if (on_pointers && (expression.isAdditiveOp() || expression.isComparisonOp())) return pointer_operation(expression);
  return operation(expression);
}

// The right side goes first, as in Clang. Nothing of the user's then runs between a check and its access.
std::string FunctionWriter::assignment(const BinaryOperator& expression) {
  const QualType type = expression.getLHS()->getType();
  const Expr* source = expression.getRHS();
  const auto* compound = dyn_cast<CompoundAssignOperator>(&expression);
  Steps steps;
  std::string result;
  // A product has to stay in the sum's expression for the driver to fuse them.
  if (const auto* product = dyn_cast<BinaryOperator>(source->IgnoreParens());
      compound && lane_type(type)->isFloatingType() && product && product->getOpcode() == BO_Mul &&
      !hoisted_.contains(product) && !types_.is_emulated(product->getType())) {
    const std::string first = keep(product->getLHS(), steps);
    result = fmt::format("({} * {})", first, keep(product->getRHS(), steps));
  } else {
    result = keep(source, steps);
  }
  const Place to = place(expression.getLHS(), true, steps);
  if (compound) {
    const BinaryOperatorKind op = BinaryOperator::getOpForCompoundAssignment(expression.getOpcode());
    if (type->isPointerType()) {
      result = moved(load(to), type, result, source->getType(), op == BO_Sub);
    } else {
      const QualType common = compound->getComputationResultType();
      const std::string old = convert(load(to), type, compound->getComputationLHSType());
      if (!BinaryOperator::isShiftOp(op)) result = convert(result, source->getType(), common);
      result = op == BO_Div || op == BO_Rem ? division(op, common, old, result, *source)
                                            : arithmetic(op, common, old, result, &expression);
      result = convert(result, common, type);
    }
    result = keep(types_.value(type), result, steps);
  }
  steps.text += store(to, result) + ", ";
  return steps.then(result);
}

std::string FunctionWriter::increment(const UnaryOperator& expression) {
  const QualType type = expression.getSubExpr()->getType();
  Steps steps;
  const Place to = place(expression.getSubExpr(), true, steps);
  const std::string before = keep(types_.value(type), load(to), steps);
  std::string after;
  if (type->isPointerType()) {
    after = moved(before, type, "1", context_.IntTy, expression.isDecrementOp());
  } else {
    const QualType common = context_.isPromotableIntegerType(type) ? context_.IntTy : type;
    after = arithmetic(expression.isDecrementOp() ? BO_Sub : BO_Add, common, convert(before, type, common),
                       convert("1", context_.IntTy, common), &expression);
    after = convert(after, common, type);
  }
  after = keep(types_.value(type), after, steps);
  steps.text += store(to, after) + ", ";
  return steps.then(expression.isPostfix() ? before : after);
}

std::string FunctionWriter::swizzle(const ExtVectorElementExpr& expression) {
  if (expression.isArrow() || expression.isGLValue()) {
    if (!isa<CompoundLiteralExpr>(expression.getBase()->IgnoreParens())) return read(&expression);
  }
  SmallVector<unsigned> lanes;
  expression.getEncodedElementAccess(lanes);
  const Expr* vector = expression.getBase();
  return fmt::format("({}){}", types_.to_stored(vector->getType(), value(vector)), lane_suffix(lanes));
}

const Expr* FunctionWriter::yielded_by(const StmtExpr& expression) {
  if (expression.getType()->isVoidType()) return nullptr;
  const auto* last = dyn_cast<Expr>(expression.getSubStmt()->body_back());
  if (!last) refuse(expression, "a statement expression must end in its value");
  return last;
}

std::string FunctionWriter::statement_expression(const StmtExpr& expression) {
  const bool yields = yielded_by(expression) != nullptr;
  std::string text = "({\n";
  for (const Stmt* child : expression.getSubStmt()->body()) text += statement(child);
  return text + (yields ? "})" : "(void)0; })");
}

}  // namespace clpool
