// The value of each kind of expression.

#include "worker/compiler/analysis/interpreter.hpp"
#include "worker/compiler/frontend/syntax.hpp"

namespace clpool::analysis {

using namespace clang;
using wire::Footprint;

static const std::map<BinaryOperatorKind, Footprint::Op> integer_operations{
    {BO_Add, Footprint::ADD},         {BO_Sub, Footprint::SUBTRACT},  {BO_Mul, Footprint::MULTIPLY},
    {BO_Div, Footprint::DIVIDE},      {BO_Rem, Footprint::REMAINDER}, {BO_Shl, Footprint::SHIFT_LEFT},
    {BO_Shr, Footprint::SHIFT_RIGHT}, {BO_And, Footprint::BIT_AND},   {BO_Or, Footprint::BIT_OR},
    {BO_Xor, Footprint::BIT_XOR}};

Value Interpreter::evaluate(const Expr* expression) {
  const Nesting nesting(*this);
  expression = expression->IgnoreParens();
  const QualType type = expression->getType();
  if (expression->isGLValue() || isa<MemberExpr, ExtVectorElementExpr, ArraySubscriptExpr>(expression)) {
    return load(place(expression));
  }
  if (const auto* conversion = dyn_cast<CastExpr>(expression)) return cast(*conversion);
  if (const auto* operation = dyn_cast<BinaryOperator>(expression)) return binary(*operation);
  if (const auto* operation = dyn_cast<UnaryOperator>(expression)) return unary(*operation);
  if (const auto* invocation = dyn_cast<CallExpr>(expression)) return call(*invocation);
  if (const auto* list = dyn_cast<InitListExpr>(expression)) return initialiser_list(*list);
  if (const auto* block = dyn_cast<StmtExpr>(expression)) {
    if (!type->isVoidType() && !isa<Expr>(block->getSubStmt()->body_back())) throw GaveUp{};
    const Value last = execute_block(*block->getSubStmt());
    return type->isVoidType() ? Value{} : last;
  }
  if (const auto* folded = dyn_cast<ConstantExpr>(expression)) return evaluate(folded->getSubExpr());
  if (const auto* shared = dyn_cast<OpaqueValueExpr>(expression); shared && shared_operands_.contains(shared))
    return shared_operands_[shared];
  if (const auto* choice = dyn_cast<AbstractConditionalOperator>(expression)) {
    if (choice->getCond()->getType()->isVectorType()) return not_followed(*choice);
    if (const auto* shortened = dyn_cast<BinaryConditionalOperator>(choice))
      shared_operands_[shortened->getOpaqueValue()] = evaluate(shortened->getCommon());
    const auto side = [&](const Expr* result) {
      return [this, result, type] {
        const Value value = evaluate(result);
        return type->isVoidType() ? Value{} : value;
      };
    };
    return branch(truth(evaluate(choice->getCond())), side(choice->getTrueExpr()), side(choice->getFalseExpr()));
  }
  if (const auto* reinterpreted = dyn_cast<AsTypeExpr>(expression)) {
    const Expr* source = reinterpreted->getSrcExpr();
    if (lane_count(source->getType()) != lane_count(type) || !lane_type(source->getType())->isIntegerType()) {
      return not_followed(*expression);
    }
    return converted(evaluate(source), source->getType(), type);
  }
  if (isa<IntegerLiteral, CharacterLiteral, DeclRefExpr, UnaryExprOrTypeTraitExpr>(expression) ||
      expression->getStmtClass() == Stmt::CXXBoolLiteralExprClass) {
    return literal(*expression);
  }
  if (isa<ImplicitValueInitExpr>(expression)) return uninitialised(type);
  if (isa<FloatingLiteral, StringLiteral, OffsetOfExpr, ConvertVectorExpr, ShuffleVectorExpr>(expression)) {
    return not_followed(*expression);
  }
  throw GaveUp{};
}

/// For an expression whose operands all run, and that touches no memory itself.
Value Interpreter::not_followed(const Expr& expression) {
  for (const Stmt* operand : expression.children()) escape(evaluate(llvm::cast<Expr>(operand)));
  return unknown(expression.getType());
}

Value Interpreter::literal(const Expr& expression) {
  Expr::EvalResult result;
  if (!expression.EvaluateAsInt(result, context_)) return unknown(expression.getType());
  return lanewise(expression.getType(), [&](unsigned, IntegerType type) {
    return terms_.wrap(terms_.constant(result.Val.getInt().extOrTrunc(64).getSExtValue()), type);
  });
}

Value Interpreter::cast(const CastExpr& cast) {
  const Expr* source = cast.getSubExpr();
  const QualType from = source->getType(), to = cast.getType();
  switch (cast.getCastKind()) {
    case CK_LValueToRValue:
      return load(place(source));
    case CK_ArrayToPointerDecay:
      return address_of(place(source));
    case CK_NullToPointer:
      return uninitialised(to);
    case CK_NoOp:
      return evaluate(source);
    case CK_BitCast:
    case CK_AddressSpaceConversion:
      return from->isPointerType() && to->isPointerType() ? evaluate(source) : not_followed(cast);
    case CK_IntegralCast:
    case CK_IntegralToBoolean:
    case CK_PointerToBoolean:
    case CK_ToVoid:
      return converted(evaluate(source), from, to);
    case CK_VectorSplat:
      return from->isBooleanType() ? not_followed(cast) : converted(evaluate(source), from, to);
    default:
      return not_followed(cast);
  }
}

Value Interpreter::unary(const UnaryOperator& operation) {
  const Expr* source = operation.getSubExpr();
  const QualType type = operation.getType();
  const Value one{terms_.constant(1)};
  switch (operation.getOpcode()) {
    case UO_AddrOf:
      return address_of(place(source));
    case UO_Plus:
      return evaluate(source);
    case UO_Minus:
      return arithmetic(BO_Sub, {terms_.constant(0)}, evaluate(source), type);
    case UO_Not:
      return arithmetic(BO_Sub, {terms_.constant(-1)}, evaluate(source), type);
    case UO_LNot:
      return type->isVectorType() ? not_followed(operation) : Value{terms_.negation(truth(evaluate(source)))};
    case UO_Deref:
      return not_followed(operation);  // Of a pointer to void; any other is an lvalue.
    default:
      break;
  }
  if (!operation.isIncrementDecrementOp()) throw GaveUp{};
  const Place target = place(source);
  const Value before = load(target);
  check_overflow(operation, operation.isIncrementOp() ? BO_Add : BO_Sub, before, one);
  Value after = arithmetic(operation.isIncrementOp() ? BO_Add : BO_Sub, before, one, type);
  if (type->isBooleanType()) after = unknown(type);
  store(target, after);
  return operation.isPrefix() ? after : before;
}

Value Interpreter::binary(const BinaryOperator& operation) {
  if (const auto* assignment = dyn_cast<CompoundAssignOperator>(&operation)) return compound_assignment(*assignment);
  const Expr *left = operation.getLHS(), *right = operation.getRHS();
  const QualType type = operation.getType();
  const BinaryOperatorKind kind = operation.getOpcode();
  if (kind == BO_Assign) {
    const Place target = place(left);
    Value value = evaluate(right);
    store(target, value);
    return value;
  }
  if (kind == BO_Comma) {
    evaluate(left);
    return evaluate(right);
  }
  if (type->isVectorType() && (operation.isLogicalOp() || operation.isComparisonOp())) return not_followed(operation);
  if (operation.isLogicalOp()) {
    const Term first = truth(evaluate(left));
    return branch(
        kind == BO_LAnd ? first : terms_.negation(first), [&] { return Value{truth(evaluate(right))}; },
        [&] { return Value{terms_.constant(kind == BO_LAnd ? 0 : 1)}; });
  }
  const Value a = operand(left, operation), b = operand(right, operation);
  if (operation.isComparisonOp()) {
    const bool on_integers = left->getType()->isIntegerType() && right->getType()->isIntegerType();
    return {on_integers ? comparison(kind, a.term, b.term) : terms_.unknown_condition()};
  }
  if (right->getType()->isPointerType()) return type->isPointerType() ? arithmetic(kind, b, a, type) : unknown(type);
  check_overflow(operation, kind, a, b);
  return arithmetic(kind, a, b, type);
}

void Interpreter::check_overflow(const Expr& operation, BinaryOperatorKind kind, const Value& a, const Value& b) {
  if (!must_not_overflow_.contains(&operation)) return;
  const Term exact = terms_.binary(integer_operations.at(kind), a.term, b.term);
  check_index(terms_.negation(terms_.fits(exact, *integer_type(operation.getType()))), 1, &operation);
  if (recording_) trace_.account_for(origin_of(&operation));
}

// A sum or product needs only its operands' low bits, so `id + (ulong)-1` need not pass through 2^64. A variable keeps
// its wrap, as a guard may have bounded the wrapped value.
Value Interpreter::operand(const Expr* expression, const BinaryOperator& operation) {
  Value value = evaluate(expression);
  const auto type = integer_type(operation.getType());
  const auto* conversion = dyn_cast<CastExpr>(expression->IgnoreParens());
  const bool is_variable = conversion != nullptr && conversion->getCastKind() == CK_LValueToRValue;
  if (type && !is_variable && !must_not_overflow_.contains(&operation) &&
      (operation.isAdditiveOp() || operation.getOpcode() == BO_Mul)) {
    value.term = terms_.unwrapped(value.term, type->bits);
  }
  return value;
}

Value Interpreter::compound_assignment(const CompoundAssignOperator& assignment) {
  const QualType type = assignment.getLHS()->getType(), result_type = assignment.getComputationResultType();
  const BinaryOperatorKind kind = BinaryOperator::getOpForCompoundAssignment(assignment.getOpcode());
  const Place target = place(assignment.getLHS());
  const Value right = evaluate(assignment.getRHS());
  Value value = load(target);
  if (type->isPointerType()) {
    value = arithmetic(kind, value, right, type);
  } else {
    value = converted(value, type, assignment.getComputationLHSType());
    check_overflow(assignment, kind, value, right);
    value = converted(arithmetic(kind, value, right, result_type), result_type, type);
  }
  store(target, value);
  return value;
}

Value Interpreter::arithmetic(BinaryOperatorKind kind, const Value& a, const Value& b, QualType type) {
  if (type->isPointerType()) {
    const Term count = kind == BO_Add ? b.term : terms_.subtract(terms_.constant(0), b.term);
    return advanced(a, count, size_of(type->getPointeeType()));
  }
  return lanewise(type, [&](unsigned i, IntegerType integer) {
    return integer_operation(kind, a.lane(i).term, b.lane(i).term, integer);
  });
}

Term Interpreter::integer_operation(BinaryOperatorKind kind, Term a, Term b, IntegerType type) {
  if (a == Term::none || b == Term::none) return terms_.unknown(type);
  if (kind == BO_Shl || kind == BO_Shr) b = terms_.binary(Footprint::BIT_AND, b, terms_.constant(type.bits - 1));
  // The rewriter makes every one of these wrap, the lowest value over -1 included.
  return terms_.wrap(terms_.binary(integer_operations.at(kind), a, b), type);
}

Term Interpreter::comparison(BinaryOperatorKind kind, Term a, Term b) {
  if (kind == BO_GT || kind == BO_LE) std::swap(a, b);
  const Term holds = BinaryOperator::isEqualityOp(kind) ? terms_.equal(a, b) : terms_.less(a, b);
  return kind == BO_NE || kind == BO_LE || kind == BO_GE ? terms_.negation(holds) : holds;
}

Value Interpreter::branch(Term condition, const std::function<Value()>& if_true,
                          const std::function<Value()>& if_false) {
  if (const auto known = terms_.constant_of(condition)) return *known != 0 ? if_true() : if_false();
  State other = copy_of(state_);
  other.scope = trace_.guarded(state_.scope, terms_.negation(condition));
  state_.scope = trace_.guarded(state_.scope, condition);
  const Value first = if_true();
  std::swap(state_, other);
  const Value second = if_false();
  merge(std::move(other));
  return chosen(condition, first, second);
}

Value Interpreter::initialiser_list(const InitListExpr& list) {
  const QualType type = list.getType();
  if (type->isScalarType() && list.getNumInits() == 1) return evaluate(list.getInit(0));
  Value value = uninitialised(type);
  std::size_t next = 0;
  for (const Expr* initialiser : list.inits()) {
    if (initialiser == nullptr) throw GaveUp{};
    const Value part = evaluate(initialiser);
    if (type->isVectorType()) {
      for (unsigned i = 0; i < lane_count(initialiser->getType()) && next < value.parts.size(); ++i) {
        value.parts[next++] = part.lane(i);
      }
    } else if (next < value.parts.size()) {
      value.parts[next++] = part;
    } else {
      escape(part);
    }
  }
  return value;
}

}  // namespace clpool::analysis
