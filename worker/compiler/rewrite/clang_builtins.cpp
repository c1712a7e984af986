// Clang's own functions on numbers, in standard OpenCL C. frontend/prelude.cl has those that take pointers.

#include <map>

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

/// {0} to {2} are the arguments, {3} the unsigned twin of the first one's type, and {4} its size. A zero, for which
/// Clang defines no count, has as many leading and trailing zeros as it has bits.
const std::map<std::string_view, const char*> integer_patterns{
    {"popcount", "popcount({0})"},
    {"parity", "(popcount({0}) & 1)"},
    {"clz", "clz({0})"},
    {"ctz", "popcount(({3})(~{0} & (({3}){0} - 1)))"},
    {"ffs", "({0} == 0 ? 0 : popcount(({3}){0} ^ (({3}){0} - 1)))"},
    // The rotation keeps Oclgrind's optimiser from making an instruction that its interpreter lacks.
    {"abs", "(rotate(({3})({0} ^ {0} >> (8 * {4} - 1)), ({3})0) - ({3})({0} >> (8 * {4} - 1)))"},
    {"rotateleft", "rotate({0}, {1})"},
    {"rotateright", "rotate({0}, ({3})-{1})"},
    {"bswap", "(clp_reverse_bytes({0}) >> (64 - 8 * {4}))"},
    {"bitreverse", "(clp_reverse_bits({0}) >> (64 - 8 * {4}))"},
};

/// Those that mean the same in C and in OpenCL C.
bool is_math_function(StringRef name) {
  return llvm::is_contained<StringRef>(
      {"acos", "acosh", "asin",  "asinh", "atan", "atan2", "atanh", "cbrt",  "ceil",     "copysign", "cos",
       "cosh", "erf",   "erfc",  "exp",   "exp2", "expm1", "fabs",  "fdim",  "floor",    "fma",      "fmax",
       "fmin", "fmod",  "hypot", "ldexp", "log",  "log10", "log1p", "log2",  "pow",      "rint",     "round",
       "sin",  "sinh",  "sqrt",  "tan",   "tanh", "trunc", "isnan", "isinf", "isfinite", "isnormal", "signbit"},
      name);
}

}  // namespace

std::optional<std::string> FunctionWriter::clang_builtin(const CallExpr& expression, StringRef name) {
  if (!name.consume_front("__builtin_") || expression.getNumArgs() == 0) return {};
  std::vector<const Expr*> given(expression.arg_begin(), expression.arg_end());
  QualType first = given[0]->getType();
  if (!first->isArithmeticType()) return {};
  // OpenCL's long long has 128 bits, and no functions. Zeros above a ulong change no count but that of leading zeros.
  if (context_.getTypeSize(first) > 64) {
    given[0] = given[0]->IgnoreImpCasts();
    first = given[0]->getType();
    if (!first->isUnsignedIntegerType() || context_.getTypeSize(first) != 64 || name.startswith("clz") ||
        name == "llabs")
      refuse(expression, "long long has 128 bits in OpenCL C; use the builtin for long, which has 64");
  }
  std::string pattern;
  if (first->isFloatingType()) {
    if (!is_math_function(name) && !(name.consume_back("f") && is_math_function(name))) return {};
    if (types_.is_emulated(first)) return emulated_call(expression, name);
    pattern = name.str() + std::array{"({0})", "({0}, {1})", "({0}, {1}, {2})"}.at(expression.getNumArgs() - 1);
  } else {
    // The width is in the name, as in clzl, labs and bswap32.
    const auto named = llvm::find_if(integer_patterns, [&](const auto& entry) {
      StringRef rest = name.ltrim('l');
      return rest.consume_front(entry.first) && rest.ltrim("sl0123456789").empty();
    });
    if (named == integer_patterns.end()) return {};
    pattern = named->second;
  }
  Steps steps;
  std::vector<std::string> arguments;
  arguments.reserve(3);
  for (const Expr* argument : given) arguments.push_back(keep(argument, steps));
  arguments.resize(3);
  const std::string text = fmt::format(fmt::runtime(pattern), arguments[0], arguments[1], arguments[2],
                                       unsigned_name(first), types_.size(first));
  return steps.then(fmt::format("(({}){})", types_.value(expression.getType()), text));
}

std::string FunctionWriter::converted_vector(const ConvertVectorExpr& expression) {
  const Expr* source = expression.getSrcExpr();
  if (has_emulated_operand(expression))
    return emulated_conversion({value(source), source->getType()}, expression.getType());
  const std::string to = types_.value(expression.getType());
  if (lane_type(source->getType())->isFloatingType() && lane_type(expression.getType())->isIntegerType())
    return saturate(value(source), source->getType(), to, "");
  return fmt::format("convert_{}({})", to, value(source));
}

std::string FunctionWriter::shuffled_vector(const ShuffleVectorExpr& expression) {
  if (expression.getNumSubExprs() < 4) refuse(expression, "use shuffle for lanes that are not constant");
  Steps steps;
  const std::string first = keep(expression.getExpr(0), steps);
  const std::string second = keep(expression.getExpr(1), steps);
  const unsigned count = lane_count(expression.getExpr(0)->getType());
  std::vector<std::string> lanes;
  for (unsigned i = 0; i + 2 < expression.getNumSubExprs(); ++i) {
    // -1 leaves the lane open.
    const auto lane =
        static_cast<unsigned>(std::max<std::int64_t>(expression.getShuffleMaskIdx(context_, i).getExtValue(), 0));
    lanes.push_back((lane < count ? first : second) + lane_suffix({lane % count}));
  }
  return steps.then(fmt::format("(({})({}))", types_.value(expression.getType()), fmt::join(lanes, ", ")));
}

}  // namespace clpool
