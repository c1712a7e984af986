// Lvalues, and the loads and stores that become accesses.

#include "worker/compiler/analysis/analyse.hpp"
#include "worker/compiler/analysis/interpreter.hpp"
#include "worker/compiler/frontend/syntax.hpp"

namespace clpool::analysis {
namespace {

using namespace clang;
using wire::Footprint;

constexpr unsigned unknown_lane = 64;

wire::Parameter::Space space_of_pointee(const ASTContext& context, QualType type) {
  switch (address_space(context, type)) {
    case LangAS::opencl_global:
      return wire::Parameter::GLOBAL;
    case LangAS::opencl_constant:
      return wire::Parameter::CONSTANT;
    case LangAS::opencl_local:
      return wire::Parameter::LOCAL;
    default:
      return wire::Parameter::VALUE;
  }
}

/// The bytes that a store is sure to write, which a struct's padding is not.
std::uint64_t data_bytes(const ASTContext& context, QualType type, Budget& budget) {
  budget.spend();
  if (const auto* array = context.getAsConstantArrayType(type)) {
    return array->getSize().getZExtValue() * data_bytes(context, array->getElementType(), budget);
  }
  if (type->isUnionType() || type->isIncompleteType()) return 0;
  if (const RecordType* record = type->getAsStructureType()) {
    std::uint64_t total = 0;
    for (const FieldDecl* field : record->getDecl()->fields()) total += data_bytes(context, field->getType(), budget);
    return total;
  }
  return context.getTypeSize(type) / context.getCharWidth();
}

}  // namespace

Interpreter::Place Interpreter::place(const Expr* expression, const Expr* check) {
  const Nesting nesting(*this);
  expression = expression->IgnoreParens();
  if (const auto* swizzle = dyn_cast<ExtVectorElementExpr>(expression)) return lanes_place(*swizzle, check);
  if (check == nullptr) check = expression;
  Place named = whole_place(expression, check);
  named.check = check;
  return named;
}

Interpreter::Place Interpreter::whole_place(const Expr* expression, const Expr* check) {
  const QualType type = expression->getType();
  if (const auto* member = dyn_cast<MemberExpr>(expression)) return member_place(*member, check);
  if (const auto* subscript = dyn_cast<ArraySubscriptExpr>(expression)) return element_place(*subscript, check);
  if (const auto* operation = dyn_cast<UnaryOperator>(expression); operation && operation->getOpcode() == UO_Deref) {
    return pointee(evaluate(operation->getSubExpr()), type);
  }
  if (const auto* name = dyn_cast<DeclRefExpr>(expression); name != nullptr && isa<VarDecl>(name->getDecl())) {
    return variable_place(*llvm::cast<VarDecl>(name->getDecl()));
  }
  if (const auto* compound = dyn_cast<CompoundLiteralExpr>(expression)) {
    return {.type = type, .temporary = evaluate(compound->getInitializer())};
  }
  if (isa<StringLiteral, PredefinedExpr>(expression)) return {.type = type};
  if (expression->isGLValue()) throw GaveUp{};
  return {.type = type, .temporary = evaluate(expression)};
}

Interpreter::Place Interpreter::pointee(const Value& pointer, QualType type) const {
  return {.type = type, .pointer = pointer, .alignment = alignment_of(type)};
}

Interpreter::Place Interpreter::variable_place(const VarDecl& variable) {
  const QualType type = variable.getType();
  if (frame_.survey->followed.contains(&variable)) return {.type = type, .variable = &variable};
  const Expr* initialiser = variable.getInit();
  if (Expr::EvalResult result; type.getAddressSpace() == LangAS::opencl_constant && type->isIntegerType() &&
                               initialiser != nullptr && initialiser->EvaluateAsInt(result, context_)) {
    return {.type = type, .temporary = literal(*initialiser)};
  }

  return pointee({terms_.constant(0), {{Object::Kind::array, size_of(type)}}}, type);
}

Interpreter::Place Interpreter::member_place(const MemberExpr& member, const Expr* check) {
  const Expr* base = member.getBase();
  const auto* field = dyn_cast<FieldDecl>(member.getMemberDecl());
  if (field == nullptr) throw GaveUp{};
  Place part = member.isArrow() ? pointee(evaluate(base), base->getType()->getPointeeType()) : place(base, check);
  if (part.pointer) {
    // A driver takes the whole struct to be there, and aligned.
    record(Footprint::CHECK, *part.pointer, part.type, size_of(part.type), part.alignment, check);
    part.pointer = advanced(*part.pointer, bytes(offset_of(*field)), 1);
    part.alignment = 1;
  }
  part.fields.push_back(field->getFieldIndex());
  part.type = member.getType();
  return part;
}

Interpreter::Place Interpreter::lanes_place(const ExtVectorElementExpr& swizzle, const Expr* check) {
  const Expr* base = swizzle.getBase();
  Place vector = swizzle.isArrow() ? pointee(evaluate(base), base->getType()->getPointeeType()) : place(base, check);
  llvm::SmallVector<std::uint32_t> picks;
  swizzle.getEncodedElementAccess(picks);
  if (!vector.lanes.empty()) {
    for (std::uint32_t& pick : picks) pick = pick < vector.lanes.size() ? vector.lanes[pick] : unknown_lane;
  }
  vector.lanes.assign(picks.begin(), picks.end());
  return vector;
}

Interpreter::Place Interpreter::element_place(const ArraySubscriptExpr& subscript, const Expr* check) {
  for (const BinaryOperator* operation : index_arithmetic(subscript)) must_not_overflow_.insert(operation);
  const Expr* base = subscript.getBase();
  if (base->getType()->isVectorType()) {
    Place vector = place(base, check);
    check_index(evaluate(subscript.getIdx()).term, lane_count(base->getType()), check);
    if (vector.variable != nullptr) throw GaveUp{};
    vector.lanes = {unknown_lane};
    return vector;
  }
  const Value pointer = evaluate(base);
  const Term index = evaluate(subscript.getIdx()).term;
  // A driver may assume that an index stays in its own row or field, even where the whole object goes on.
  const Expr* array = base->IgnoreParenImpCasts();
  if (const auto* row = context_.getAsConstantArrayType(array->getType()); row && !isa<DeclRefExpr>(array)) {
    check_index(index, row->getSize().getZExtValue(), check);
  }
  return pointee(advanced(pointer, index, size_of(subscript.getType())), subscript.getType());
}

Value Interpreter::address_of(const Place& place) {
  if (place.variable != nullptr || !place.lanes.empty()) throw GaveUp{};
  if (place.pointer) return *place.pointer;
  escape(place.temporary);
  return {terms_.constant(0), {{Object::Kind::array, size_of(place.type)}}};
}

Value Interpreter::advanced(Value pointer, Term count, std::uint64_t element_size) {
  pointer.term = terms_.add(pointer.term, terms_.multiply(count, bytes(element_size)));
  return pointer;
}

/// Null in memory, and inside a union.
Value* Interpreter::part_at(Place& place) {
  if (place.pointer) return nullptr;
  Value* part = &place.temporary;
  if (place.variable != nullptr) {
    if (!state_.variables.contains(place.variable)) throw GaveUp{};
    part = &state_.variables.at(place.variable);
  }
  for (const unsigned field : place.fields) {
    if (field >= part->parts.size()) return nullptr;
    part = &part->parts[field];
  }
  return part;
}

Value Interpreter::load(Place place) {
  if (place.pointer)
    record(Footprint::READ, *place.pointer, place.type, size_of(place.type), place.alignment, place.check);
  const Value* part = part_at(place);
  Value whole = part != nullptr ? *part : unknown(place.type);
  if (place.lanes.empty() || whole.parts.empty()) return whole;
  Value picked;
  for (const unsigned lane : place.lanes) {
    picked.parts.push_back(lane < whole.parts.size() ? whole.parts[lane] : unknown(lane_type(place.type)));
  }
  return place.lanes.size() == 1 ? picked.parts.front() : picked;
}

void Interpreter::store(Place place, const Value& value) {
  if (place.pointer) store_to_memory(place);
  Value* part = part_at(place);
  if (part == nullptr) {
    escape(value);
  } else if (place.lanes.empty()) {
    *part = value;
  } else {
    for (std::size_t i = 0; i < place.lanes.size(); ++i) {
      if (place.lanes[i] < part->parts.size()) part->parts[place.lanes[i]] = value.lane(i);
    }
  }
}

void Interpreter::store_to_memory(const Place& place) {
  const std::uint64_t size = size_of(place.type), data = data_bytes(context_, place.type, budget_);
  // To store to a lane, a driver may rewrite the whole vector.
  const bool whole = place.lanes.empty() && data == size;
  record(whole ? Footprint::WRITE : Footprint::MAY_WRITE, *place.pointer, place.type, size, place.alignment,
         place.check);
  const std::uint64_t lane_size = size_of(lane_type(place.type));
  for (const unsigned lane : place.lanes) {
    if (lane >= lane_count(place.type)) continue;
    record(Footprint::WRITE, advanced(*place.pointer, bytes(lane), lane_size), place.type, lane_size, 1, place.check);
  }
}

void Interpreter::record(Action action, const Value& pointer, QualType type, std::uint64_t size,
                         std::uint64_t alignment, const Expr* check, Accumulation accumulation) {
  if (pointer.objects.empty() && state_.scope != Scope::unreachable) throw GaveUp{};
  if (!recording_) return;
  budget_.spend(pointer.objects.size());
  const Origin origin = origin_of(check);
  if (action != Footprint::CHECK) trace_.account_for(origin);
  trace_.record(state_.scope, pointer.objects, space_of_pointee(context_, type),
                {action, pointer.term, size, alignment, accumulation}, origin);
}

Origin Interpreter::origin_of(const Expr* check) {
  if (check == nullptr) return {};
  const PresumedLoc where = user_location(context_, check->getExprLoc());
  return {where.isValid() ? where.getLine() : 0, {checks_.add(check)}};
}

void Interpreter::check_index(Term index, std::uint64_t count, const Expr* check) {
  record(Footprint::CHECK, {index, {{Object::Kind::array, count}}}, context_.CharTy, 1, 1, check);
}

}  // namespace clpool::analysis
