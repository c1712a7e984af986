// Making, converting and merging symbolic values.

#include <clang/AST/RecordLayout.h>

#include "worker/compiler/analysis/interpreter.hpp"
#include "worker/compiler/frontend/syntax.hpp"

namespace clpool::analysis {

using namespace clang;

Interpreter::Nesting::Nesting(Interpreter& interpreter) : depth_(interpreter.depth_) {
  constexpr unsigned max_depth = 1000;
  interpreter.budget_.spend(4);
  if (++depth_ > max_depth) throw GaveUp{};
}

std::optional<IntegerType> Interpreter::integer_type(QualType type) const {
  if (!type->isIntegerType()) return {};
  if (type->isBitIntType() || context_.getTypeSize(type) > 64) throw GaveUp{};
  return IntegerType{static_cast<unsigned>(context_.getTypeSize(type)), type->isSignedIntegerOrEnumerationType()};
}

std::uint64_t Interpreter::size_of(QualType type) const {
  if (type->isVoidType()) return 1;
  if (type->isIncompleteType() || !type->isConstantSizeType()) throw GaveUp{};
  return static_cast<std::uint64_t>(context_.getTypeSizeInChars(type).getQuantity());
}

std::uint64_t Interpreter::alignment_of(QualType type) const {
  if (type->isIncompleteType()) return 1;
  // A typedef may raise the alignment or lower it, and the rewritten source has no typedefs.
  const CharUnits most =
      std::max(context_.getTypeAlignInChars(type), context_.getTypeAlignInChars(type.getCanonicalType()));
  return static_cast<std::uint64_t>(most.getQuantity());
}

std::uint64_t Interpreter::offset_of(const FieldDecl& field) const {
  if (field.isBitField()) throw GaveUp{};
  return context_.getFieldOffset(&field) / context_.getCharWidth();
}

Value Interpreter::shaped(QualType type, std::uint64_t position,
                          const std::function<Term(IntegerType, std::uint64_t)>& integer) {
  const Nesting nesting(*this);
  Value value;
  if (const auto scalar = integer_type(type)) {
    value.term = integer(*scalar, position);
  } else if (type->isPointerType()) {
    value = {terms_.unknown_offset(), {{Object::Kind::escaped}}};
  } else if (const auto lane = integer_type(lane_type(type))) {
    for (unsigned i = 0; i < lane_count(type); ++i) {
      value.parts.push_back(shaped(lane_type(type), position + i * lane->bits / 8, integer));
    }
  } else if (const RecordType* record = type->getAsStructureType()) {
    for (const FieldDecl* field : record->getDecl()->fields()) {
      value.parts.push_back(shaped(field->getType(), position + offset_of(*field), integer));
    }
  }
  return value;
}

Value Interpreter::unknown(QualType type) {
  return shaped(type, 0, [&](IntegerType integer, std::uint64_t) { return terms_.unknown(integer); });
}

Value Interpreter::uninitialised(QualType type) { return forgotten({.objects = {Object{}}}, type); }

Value Interpreter::forgotten(const Value& value, QualType type) {
  const auto keep_objects = [](const auto& self, Value& fresh, const Value& old) -> void {
    if (!fresh.objects.empty()) fresh.objects = old.objects;
    for (std::size_t i = 0; i < fresh.parts.size(); ++i) self(self, fresh.parts[i], old.lane(i));
  };
  Value fresh = unknown(type);
  keep_objects(keep_objects, fresh, value);
  return fresh;
}

Value Interpreter::chosen(Term condition, const Value& if_true, const Value& if_false) {
  budget_.spend();
  if (if_true.parts.size() != if_false.parts.size()) throw GaveUp{};
  Value value{terms_.select(condition, if_true.term, if_false.term), if_true.objects};
  value.objects.insert(if_false.objects.begin(), if_false.objects.end());
  for (std::size_t i = 0; i < if_true.parts.size(); ++i) {
    value.parts.push_back(chosen(condition, if_true.parts[i], if_false.parts[i]));
  }
  return value;
}

Value Interpreter::lanewise(QualType type, const std::function<Term(unsigned, IntegerType)>& lane) {
  if (!lane_type(type)->isIntegerType()) return unknown(type);
  unsigned index = 0;
  return shaped(type, 0, [&](IntegerType integer, std::uint64_t) { return lane(index++, integer); });
}

/// Between arithmetic types, lane by lane; a scalar goes to every lane.
Value Interpreter::converted(const Value& value, QualType from, QualType to) {
  if (to->isBooleanType()) return {truth(value)};
  const auto source = integer_type(lane_type(from));
  if (!source || (from->isVectorType() && lane_count(from) != lane_count(to))) return unknown(to);
  return lanewise(to, [&](unsigned i, IntegerType target) {
    return target.holds(*source) ? value.lane(i).term : terms_.wrap(value.lane(i).term, target);
  });
}

Term Interpreter::truth(const Value& value) {
  return value.term == Term::none || !value.objects.empty() ? terms_.unknown_condition() : terms_.nonzero(value.term);
}

void Interpreter::escape(const Value& value) {
  trace_.escape(value.objects);
  for (const Value& part : value.parts) escape(part);
}

State Interpreter::copy_of(const State& state) {
  const auto count = [](const auto& self, const Value& value) -> std::size_t {
    std::size_t total = 1 + value.objects.size();
    for (const Value& part : value.parts) total += self(self, part);
    return total;
  };
  for (const auto& [variable, value] : state.variables) budget_.spend(count(count, value));
  return state;
}

void Interpreter::merge(State other) {
  if (other.scope == Scope::unreachable) return;
  if (state_.scope == Scope::unreachable) {
    state_ = std::move(other);
    return;
  }
  const auto [scope, came_from_other] = trace_.join(other.scope, state_.scope, budget_);
  state_.scope = scope;
  std::erase_if(state_.variables, [&](const auto& entry) { return !other.variables.contains(entry.first); });
  for (auto& [variable, value] : state_.variables) value = chosen(came_from_other, other.variables[variable], value);
}

}  // namespace clpool::analysis
