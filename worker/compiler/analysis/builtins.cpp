// Calls, and what OpenCL's own functions compute and touch.

#include <clang/Basic/Builtins.h>

#include <algorithm>

#include "worker/compiler/analysis/interpreter.hpp"
#include "worker/compiler/frontend/syntax.hpp"

namespace clpool::analysis {
namespace {

using namespace clang;
using wire::Footprint;

QualType argument_pointee(const CallExpr& call, unsigned index) {
  return call.getArg(index)->getType()->getPointeeType();
}

}  // namespace

Value Interpreter::call(const CallExpr& call) {
  const FunctionDecl* callee = call.getDirectCallee();
  if (callee == nullptr) throw GaveUp{};
  if (ignores_its_arguments(context_, call)) return unknown(call.getType());
  std::vector<Value> arguments;
  for (const Expr* argument : call.arguments()) arguments.push_back(evaluate(argument));
  if (const FunctionDecl* definition = nullptr; callee->hasBody(definition)) {
    // Without a prototype, the arguments are not converted to the parameters' types.
    const auto agree = [&](const Expr* argument, const ParmVarDecl* parameter) {
      return context_.hasSameUnqualifiedType(argument->getType(), parameter->getType());
    };
    if (!std::equal(call.arg_begin(), call.arg_end(), definition->param_begin(), definition->param_end(), agree))
      throw GaveUp{};
    calls_.push_back(&call);
    Value result = this->call(*definition, arguments);
    calls_.pop_back();
    return result;
  }

  const std::string_view name = builtin_called(call);
  if (callee->isImplicit() && callee->hasAttr<OverloadableAttr>()) {
    if (auto value = integer_builtin(name, call, arguments)) return *value;
    if (vector_transfer(name, call, arguments) || memory_builtin(name, call, arguments)) return unknown(call.getType());
  }
  for (unsigned i = 0; i < arguments.size(); ++i) {
    const QualType type = argument_pointee(call, i);
    if (type.isNull() || isa<StringLiteral>(call.getArg(i)->IgnoreParenCasts())) continue;
    const Value anywhere{terms_.unknown_offset(), arguments[i].objects};
    record(Footprint::READ, anywhere, type, 1, 1);
    if (name != "printf") record(Footprint::MAY_WRITE, anywhere, type, 1, 1);
  }
  if (name != "printf") escape({.parts = std::move(arguments)});
  return unknown(call.getType());
}

std::optional<Value> Interpreter::integer_builtin(std::string_view name, const CallExpr& call,
                                                  std::span<const Value> in) {
  static const std::map<std::string_view, Footprint::Op> grid_functions{
      {"get_global_id", Footprint::GLOBAL_ID},        {"get_local_id", Footprint::LOCAL_ID},
      {"get_group_id", Footprint::GROUP_ID},          {"get_global_size", Footprint::GLOBAL_SIZE},
      {"get_local_size", Footprint::LOCAL_SIZE},      {"get_num_groups", Footprint::GROUP_COUNT},
      {"get_global_offset", Footprint::GLOBAL_OFFSET}};
  const auto is_integer = [](const Expr* expression) { return lane_type(expression->getType())->isIntegerType(); };
  if (in.empty() || !is_integer(&call) || !std::all_of(call.arg_begin(), call.arg_end(), is_integer)) return {};
  const bool converts = name.starts_with("convert_");
  if (converts && name.find("_sat") == std::string_view::npos) {
    return converted(in[0], call.getArg(0)->getType(), call.getType());
  }

  return lanewise(call.getType(), [&](unsigned lane, IntegerType type) {
    const auto x = [&](std::size_t index) { return in[index].lane(lane).term; };
    const auto range = [&](unsigned bits) {
      const std::int64_t half = std::int64_t{1} << (bits - 1);
      return std::pair(terms_.constant(type.is_signed ? -half : 0),
                       terms_.constant(type.is_signed ? half - 1 : 2 * half - 1));
    };
    const auto if_defined = [&](Term condition, Term result) {
      return terms_.select(condition, result, terms_.unknown(type));
    };
    if (const auto function = grid_functions.find(name); function != grid_functions.end()) {
      const auto dimension = terms_.constant_of(x(0));
      if (dimension && *dimension <= 2) return terms_.wrap(terms_.grid(function->second, *dimension), type);
    }
    if (name == "min") return terms_.min(x(0), x(1));
    if (name == "max") return terms_.max(x(0), x(1));
    if (const Term zero = terms_.constant(0); name == "abs") {
      return terms_.select(terms_.less(x(0), zero), terms_.subtract(zero, x(0)), x(0));
    }
    if (name == "clamp") {
      return if_defined(terms_.negation(terms_.less(x(2), x(1))), terms_.min(terms_.max(x(0), x(1)), x(2)));
    }
    if (name == "select" && !call.getType()->isVectorType()) return terms_.select(terms_.nonzero(x(2)), x(1), x(0));
    if (name == "mul24" || name == "mad24") {
      const auto ends = range(24);
      const auto strays = [&](Term v) {
        return terms_.either(terms_.less(v, ends.first), terms_.less(ends.second, v));
      };
      const Term result = terms_.add(terms_.multiply(x(0), x(1)), name == "mad24" ? x(2) : terms_.constant(0));
      return if_defined(terms_.negation(terms_.either(strays(x(0)), strays(x(1)))), terms_.wrap(result, type));
    }
    if (converts && type.bits < 64)
      return terms_.min(terms_.max(x(0), range(type.bits).first), range(type.bits).second);
    return terms_.unknown(type);
  });
}

/// vloadn(offset, p), vstoren(data, offset, p) and their forms for halves.
bool Interpreter::vector_transfer(std::string_view name, const CallExpr& call, std::span<const Value> in) {
  if (!is_vector_transfer(name)) return false;
  const bool loads = name.starts_with("vload");
  const unsigned last = call.getNumArgs() - 1;
  const QualType element = argument_pointee(call, last);
  const std::uint64_t lanes = lane_count(loads ? call.getType() : call.getArg(0)->getType());
  const bool aligned = is_aligned_vector_transfer(name);
  const std::uint64_t size = lanes * size_of(element);
  const std::uint64_t stride = aligned && lanes == 3 ? 4 * size_of(element) : size;
  const Value pointer = advanced(in[last], in[last - 1].term, stride);
  record(loads ? Footprint::READ : Footprint::WRITE, pointer, element, size, aligned ? stride : alignment_of(element),
         &call);
  if (stride != size) record(loads ? Footprint::READ : Footprint::MAY_WRITE, pointer, element, stride, stride, &call);
  return true;
}

bool Interpreter::memory_builtin(std::string_view name, const CallExpr& call, std::span<const Value> in) {
  const Term one = terms_.constant(1);
  if (name.starts_with("atomic_") || name.starts_with("atom_")) {
    const auto is_pointer = [](const Value& argument) { return !argument.objects.empty(); };
    if (std::ranges::count_if(in, is_pointer) != 1 || !is_pointer(in[0])) return false;
    const QualType type = argument_pointee(call, 0);
    const Accumulation accumulation = accumulations_.of(*kernel_, calls_, call, budget_);
    for (const Action action : {Footprint::READ, Footprint::MAY_WRITE}) {
      record(action, in[0], type, size_of(type), size_of(type), call.getArg(0), accumulation);
    }
  } else if (has_second_result(name)) {
    store_to_memory(pointee(in.back(), argument_pointee(call, call.getNumArgs() - 1)));
  } else if (is_group_copy(name)) {
    for (const unsigned side : {0U, 1U}) {
      const QualType type = argument_pointee(call, side);
      const bool strided = in.size() == 5 && type.getAddressSpace() != LangAS::opencl_local;
      record_elements(side == 0 ? Footprint::MAY_WRITE : Footprint::READ, in[side], type, in[2].term,
                      strided ? in[3].term : one);
    }
  } else if (name == "wait_group_events") {
    record_elements(Footprint::READ, in[1], argument_pointee(call, 1), terms_.wrap(in[0].term, {32, false}), one);
  } else {
    return name == "prefetch";
  }
  return true;
}

void Interpreter::record_elements(Action action, const Value& pointer, QualType type, Term count, Term stride) {
  const Term index = terms_.counter();
  const Scope outer = std::exchange(state_.scope, trace_.guarded(state_.scope, terms_.less(index, count)));
  const std::uint64_t size = size_of(type);
  record(action, advanced(pointer, terms_.multiply(index, stride), size), type, size, alignment_of(type));
  state_.scope = outer;
}

}  // namespace clpool::analysis
