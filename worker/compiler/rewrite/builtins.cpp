// Calls. A built-in function is accepted if it takes only numbers, or if its use of memory is spelled out here.

#include <clang/AST/Attr.h>
#include <clang/Basic/Builtins.h>
#include <llvm/Support/SaveAndRestore.h>

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

constexpr const char* both_fences = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

bool is_number(QualType type) { return lane_type(type)->isArithmeticType(); }

bool is_one_of(StringRef name, std::initializer_list<StringRef> names) { return llvm::is_contained(names, name); }

bool is_grid_query(StringRef name) {
  return name.consume_front("get_") &&
         is_one_of(name, {"global_id", "global_size", "global_offset", "group_id", "num_groups", "local_id", "work_dim",
                          "local_size", "enqueued_local_size", "global_linear_id", "local_linear_id"});
}

bool is_atomic(StringRef name) {
  return (name.consume_front("atomic_") || name.consume_front("atom_")) &&
         is_one_of(name, {"add", "sub", "xchg", "inc", "dec", "cmpxchg", "min", "max", "and", "or", "xor"});
}

std::string fence_flags(const ASTContext& context, const Expr& flags) {
  Expr::EvalResult known;
  if (!flags.EvaluateAsInt(known, context)) return both_fences;
  const llvm::APSInt& bits = known.Val.getInt();
  return bits == 1 ? "CLK_LOCAL_MEM_FENCE" : bits == 2 ? "CLK_GLOBAL_MEM_FENCE" : both_fences;
}

/// What stands in for a function that may overflow inside a driver, or that differs between drivers. The arguments are
/// {0} to {2}, their type {3} and its unsigned twin {4}.
const char* replacement(StringRef name, QualType type) {
  if (name == "mul24") return "as_{3}(as_{4}({0}) * as_{4}({1}))";
  if (name == "mad24") return "as_{3}(as_{4}({0}) * as_{4}({1}) + as_{4}({2}))";
  if (name == "mad") return "(CLP_STRICT ? {0} * {1} + {2} : mad({0}, {1}, {2}))";
  if (name == "ctz") return "popcount(({3})(~{0} & as_{3}(({4})(as_{4}({0}) - ({4})(1)))))";
  if (name == "abs" && lane_type(type)->isSignedIntegerType()) return "as_{4}(max({0}, as_{3}(({4})(-as_{4}({0})))))";
  return nullptr;
}

}  // namespace

std::string FunctionWriter::call(const CallExpr& expression) {
  const FunctionDecl* callee = expression.getDirectCallee();
  if (!callee) refuse(expression, "only a named function can be called");
  if (waits(&expression) &&
      (is_barrier(builtin_called(expression)) || (callee->hasBody(callee) && unit_.is_resumable(*callee))))
    refuse(expression, "a barrier cannot stand here; give it a statement of its own");
  if (callee->hasBody(callee)) return user_call(expression, *callee);
  const StringRef name = callee->getName();
  if (name == "printf") return print(expression);
  if (name == "__clpool_refuse") {
    const auto* why = dyn_cast<StringLiteral>(expression.getArg(0)->IgnoreParenCasts());
    refuse(expression, why ? why->getBytes() : "");
  }
  if (callee->getBuiltinID() == Builtin::BI__builtin_expect)
    return side_effects(expression, 1).then(value(expression.getArg(0)));
  if (callee->getBuiltinID() == Builtin::BI__builtin_assume) return "((void)0)";
  if (callee->getBuiltinID() != 0) {
    if (auto constant = folded(expression)) return *constant;
    if (auto text = clang_builtin(expression, name)) return *text;
  } else if (callee->isImplicit() && callee->hasAttr<OverloadableAttr>()) {
    if (auto text = standard_call(expression, name)) return *text;
  } else if (unit_.checked) {
    refuse(expression, fmt::format("\"{}\" is declared but not defined", name.str()));
  }
  return foreign_call(expression, name);
}

const WrittenFunction& FunctionWriter::written_callee(const CallExpr& expression, const FunctionDecl& callee) {
  const WrittenFunction& written = unit_.function(callee);
  if (!written.complete && (unit_.checked || unit_.is_resumable(callee)))
    refuse(expression, fmt::format("\"{}\" is called recursively, so its stack has no bound", callee.getName().str()));
  if (expression.getNumArgs() != callee.getNumParams())
    refuse(expression, "this call has the wrong number of arguments");
  written_.stack_bytes = llvm::SaturatingAdd(written_.stack_bytes, written.stack_bytes);
  return written;
}

std::string FunctionWriter::user_call(const CallExpr& expression, const FunctionDecl& callee) {
  const WrittenFunction& written = written_callee(expression, callee);
  return fmt::format("{}({}{})", written.name, written.uses_item ? item() : "item", arguments_of(expression));
}

std::string FunctionWriter::arguments_of(const CallExpr& expression) {
  std::string text;
  for (const Expr* argument : expression.arguments()) {
    if (is_handle(argument->getType())) {
      const auto [name, facts] = handle(argument);
      text += fmt::format(", {}, {}", name, facts);
    } else {
      text += ", " + value(argument);
    }
  }
  return text;
}

std::optional<std::string> FunctionWriter::standard_call(const CallExpr& expression, StringRef name) {
  if (is_grid_query(name))
    return fmt::format("clp_{}({}{})", name.str(), item(),
                       expression.getNumArgs() == 1 ? ", " + value(expression.getArg(0)) : "");
  if (is_one_of(name, {"barrier", "work_group_barrier", "mem_fence", "read_mem_fence", "write_mem_fence"}))
    return side_effects(expression, 0)
        .then(fmt::format("{}({})", name.endswith("barrier") ? "barrier" : name.str(),
                          fence_flags(context_, *expression.getArg(0))));
  if (name == "wait_group_events") return side_effects(expression, 0).then(fmt::format("barrier({})", both_fences));
  if (name == "prefetch") return side_effects(expression, 0).then("((void)0)");
  if (is_vector_transfer(name)) return vector_transfer(expression, name);
  if (is_atomic(name)) return atomic(expression, name);
  if (has_second_result(name)) return second_result(expression, name);
  if (is_group_copy(name)) return group_copy(expression);
  if (expression.getNumArgs() > 0 && expression.getArg(0)->getType()->isImageType())
    return image_call(expression, name);
  const bool only_numbers =
      is_number(expression.getType()) && expression.getNumArgs() > 0 &&
      llvm::all_of(expression.arguments(), [](const Expr* argument) { return is_number(argument->getType()); });
  if (only_numbers && !name.contains("group")) return number_call(expression, name);
  return {};
}

std::string FunctionWriter::number_call(const CallExpr& expression, StringRef name) {
  if (has_emulated_operand(expression)) return emulated_call(expression, name);
  const QualType first = expression.getArg(0)->getType();
  if (name.startswith("convert_") && lane_type(first)->isFloatingType() &&
      lane_type(expression.getType())->isIntegerType())
    return saturate(value(expression.getArg(0)), first, types_.value(expression.getType()),
                    name.substr(name.find("_rt")));
  if (const char* pattern = replacement(name, first)) {
    Steps steps;
    auto arguments = keep_arguments(expression, 0, expression.getNumArgs(), steps);
    arguments.resize(3);
    return steps.then(fmt::format(fmt::runtime(pattern), arguments[0], arguments[1], arguments[2], types_.value(first),
                                  unsigned_name(first)));
  }
  std::vector<std::string> arguments;
  for (const Expr* argument : expression.arguments()) arguments.push_back(value(argument));
  return fmt::format("{}({})", name.str(), fmt::join(arguments, ", "));
}

std::string FunctionWriter::vector_transfer(const CallExpr& expression, StringRef name) {
  const bool write = name.startswith("vstore");
  const Expr* pointer = expression.getArg(write ? 2 : 1);
  const QualType data = write ? expression.getArg(0)->getType() : expression.getType();
  const QualType element = pointer->getType()->getPointeeType();
  const LangAS space = pointee_space(pointer->getType());
  const bool aligned = is_aligned_vector_transfer(name);
  const std::uint64_t width = lane_count(data) * types_.size(element);
  const std::uint64_t stride = aligned ? llvm::PowerOf2Ceil(width) : width;
  const auto canonical = [&](const std::string& text) {
    return space == LangAS::opencl_private ? text : types_.canonical(data, text);
  };

  Steps steps;
  auto arguments = keep_arguments(expression, 0, expression.getNumArgs(), steps);
  if (element->isHalfType() && types_.is_emulated(data)) arguments[0] = emulated_to_half({arguments[0], data}, name);
  const std::string at =
      keep(types_.pointer(space), moved(arguments.back(), space, arguments[write], true, stride), steps);
  // Drivers may move all four lanes of an aligned 3-vector, and its unaligned twin does the same job without.
  std::string function = name.str();
  if (aligned) function.erase(function.find("a_half"), 1);
  const auto check = [&](const std::string& noted) {
    return inside(at, unit_.spared(&expression, space), width, aligned ? stride : types_.size(element), noted);
  };
  const std::string lane =
      fmt::format("__{} {}", space_name(space), element->isHalfType() ? "half" : types_.value(element));
  const std::string target = "0, " + steer(raw(at), lane, space, width, check(no_site));
  const std::string transfer = write ? fmt::format("{}({}, {})", function, canonical(arguments[0]), target)
                                     : canonical(fmt::format("{}({})", function, target));
  return steps.then(guarded(check(site(expression, write)), transfer, expression.getType()));
}

std::string FunctionWriter::atomic(const CallExpr& expression, StringRef name) {
  const QualType type = expression.getType();
  Steps steps;
  const Place target = atomic_place(expression.getArg(0), steps);
  std::string text = fmt::format("{}(&{}", name.str(), target.lvalue);
  for (const auto& operand : keep_arguments(expression, 1, expression.getNumArgs(), steps))
    text += ", " + types_.canonical(type, operand);
  return steps.then(guarded(target.inside, types_.canonical(type, text + ")"), type));
}

std::string FunctionWriter::second_result(const CallExpr& expression, StringRef name) {
  const unsigned last = expression.getNumArgs() - 1;
  Steps steps;
  const auto arguments = keep_arguments(expression, 0, last, steps);
  const Place target = pointee_place(expression.getArg(last), true, steps);
  const std::string second = keep(types_.value(target.type), types_.zero(target.type), steps);
  const std::string call = types_.is_emulated(expression.getType())
                               ? emulated_pair(expression, name, arguments, {second, target.type})
                               : fmt::format("{}({}, &{})", name.str(), fmt::join(arguments, ", "), second);
  const std::string first = keep(types_.value(expression.getType()), call, steps);
  steps.text += store(target, second) + ", ";
  return steps.then(first);
}

// The group's items share the elements, each checked by itself, and wait_group_events is a barrier.
std::string FunctionWriter::group_copy(const CallExpr& expression) {
  const QualType element = expression.getArg(0)->getType()->getPointeeType();
  const LangAS to = pointee_space(expression.getArg(0)->getType());
  const LangAS from = pointee_space(expression.getArg(1)->getType());
  const std::uint64_t size = types_.size(element);
  const auto side = [&](const std::string& name, LangAS space, Steps& steps) {
    const std::string index = space == LangAS::opencl_local ? "i" : "(stride > reach && i > 0 ? LONG_MAX : i * stride)";
    const std::string at = keep(types_.pointer(space), moved(name + "0", space, index, true, size), steps);
    const std::string stored = fmt::format("__{} {}", space_name(space), types_.stored(element));
    const std::string address =
        steer(raw(at), stored, space, size, inside(at, unit_.spared(nullptr), size, size, no_site));
    return Place{element, space, "(*" + address + ")", inside(at, unit_.spared(nullptr), size, size, name + "_site")};
  };
  const std::string name = fmt::format("{}copy_{}_to_{}", types_.prefix(), types_.value(element), space_name(to));
  {
    const llvm::SaveAndRestore helpers_own(declarations_, std::string());
    Steps steps;
    const Place source = side("from", from, steps);
    const std::string copied = keep(types_.value(element), load(source), steps);
    const Place target = side("to", to, steps);
    const std::string copy = steps.then(store(target, copied));
    unit_.helper(name, fmt::format(R"(
CLP_INLINE void {}(clp_item* item, {} to0, {} from0, ulong count, ulong stride, uint to_site, uint from_site) {{
  const ulong reach = 1UL << 40;
  {}count = min(count, CLP_LONGEST_COPY);
  for (ulong i = clp_first_share(item); i < count; i += clp_next_share(item)) {};
}}
)",
                                   name, types_.pointer(to), types_.pointer(from), declarations_, copy));
  }
  Steps steps;
  const auto arguments = keep_arguments(expression, 0, expression.getNumArgs(), steps);
  steps.text +=
      fmt::format("{}({}, {}, {}, {}, {}, {}, {}), ", name, item(), arguments[0], arguments[1], arguments[2],
                  arguments.size() == 5 ? arguments[3] : "1", site(expression, true), site(expression, false));
  return steps.then(arguments.back());
}

std::string FunctionWriter::foreign_call(const CallExpr& expression, StringRef name) {
  if (has_emulated_operand(expression)) refuse_emulated(expression, fmt::format("the function \"{}\"", name.str()));
  if (unit_.checked) refuse(expression, fmt::format("the function \"{}\" cannot be checked", name.str()));
  if (unit_.item_loops && name.contains("group"))
    refuse(expression, fmt::format("\"{}\" needs the driver's own groups, which this device does not use", name.str()));
  std::vector<std::string> arguments;
  for (const Expr* argument : expression.arguments()) {
    const QualType type = argument->getType();
    arguments.push_back(type->isPointerType() ? fmt::format("(__{} {}*){}", space_name(pointee_space(type)),
                                                            types_.value(type->getPointeeType()), value(argument))
                                              : value(argument));
  }
  return fmt::format("(({}){}({}))", types_.value(expression.getType()), name.str(), fmt::join(arguments, ", "));
}

std::vector<std::string> FunctionWriter::keep_arguments(const CallExpr& expression, unsigned first, unsigned end,
                                                        Steps& steps) {
  std::vector<std::string> kept;
  for (unsigned i = first; i < end; ++i) kept.push_back(keep(expression.getArg(i), steps));
  return kept;
}

FunctionWriter::Steps FunctionWriter::side_effects(const CallExpr& expression, unsigned first) {
  Steps steps;
  for (unsigned i = first; i < expression.getNumArgs(); ++i)
    if (expression.getArg(i)->HasSideEffects(context_)) steps.text += value(expression.getArg(i)) + ", ";
  return steps;
}

}  // namespace clpool
