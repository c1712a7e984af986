#include "tests/footprint/random_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace clpool::test {

struct ItemState {
  enum Flow { running, continuing, breaking, returning };

  const GridShape& grid;
  RealRun& run;
  int& fuel;
  Size3 position;
  std::int32_t loaded;
  Integer in_bytes;
  std::array<Integer, 512> variables{};
  Flow flow = running;
};

namespace {

struct CType {
  const char* name;
  int bits;
  bool is_signed;

  Integer wrap(Integer value) const {
    const Integer period = Integer{1} << bits, low = value & (period - 1);
    return is_signed && low >= period / 2 ? low - period : low;
  }
  CType promoted() const { return bits < 32 ? CType{"int", 32, true} : *this; }
};

constexpr CType c_int{"int", 32, true}, c_uint{"uint", 32, false}, c_long{"long", 64, true},
    c_ulong{"ulong", 64, false}, c_char{"char", 8, true}, c_uchar{"uchar", 8, false}, c_short{"short", 16, true};

CType common_type(CType a, CType b) {
  a = a.promoted(), b = b.promoted();
  if (a.bits != b.bits) return a.bits > b.bits ? a : b;
  return a.is_signed ? b : a;
}

struct CExpression {
  std::string text;
  CType type;
  std::function<Integer(ItemState&)> value;
};

struct CStatement {
  std::string text;
  std::function<void(ItemState&)> run = [](ItemState&) {};
};

CExpression c_literal(int value) {
  return {fmt::format("({})", value), c_int, [=](ItemState&) { return value; }};
}

CExpression c_cast(CType type, const CExpression& e) {
  return {fmt::format("(({}){})", type.name, e.text), type, [=](ItemState& s) { return type.wrap(e.value(s)); }};
}

CExpression c_binary(const CExpression& a, const std::string& op, const CExpression& b) {
  using Operation = Integer (*)(Integer, Integer);
#define OPERATION(symbol, result)                                  \
  {                                                                \
    symbol, [](Integer x, Integer y) -> Integer { return result; } \
  }
  static const std::map<std::string, Operation> operations{
      OPERATION("+", x + y),   OPERATION("-", x - y),   OPERATION("*", std::uint64_t(x) * std::uint64_t(y)),
      OPERATION("&", x & y),   OPERATION("|", x | y),   OPERATION("/", y == 0 ? x : x / y),
      OPERATION("^", x ^ y),   OPERATION(">>", x >> y), OPERATION("%", y == 0 ? 0 : x % y),
      OPERATION("<", x < y),   OPERATION(">", x > y),   OPERATION("<<", std::uint64_t(x) << y),
      OPERATION("<=", x <= y), OPERATION(">=", x >= y), OPERATION("==", x == y),
      OPERATION("!=", x != y)};
#undef OPERATION
  const bool shifts = op == "<<" || op == ">>";
  const bool compares = !shifts && op.find_first_of("<>=") != std::string::npos;
  const CType type = shifts ? a.type.promoted() : common_type(a.type, b.type), result = compares ? c_int : type;
  return {fmt::format("({} {} {})", a.text, op, b.text), result, [=, operation = operations.at(op)](ItemState& s) {
            const Integer x = type.wrap(a.value(s)), y = b.value(s);
            return result.wrap(operation(x, shifts ? y & (type.bits - 1) : type.wrap(y)));
          }};
}

CExpression c_id(const std::string& function, int d) {
  return {fmt::format("get_{}({})", function, d), c_ulong, [=](ItemState& s) -> Integer {
            const std::uint64_t at = s.position[d], group = s.grid.group[d], size = s.grid.size[d];
            if (function == "global_id") return s.grid.offset[d] + at;
            if (function == "local_id") return at % group;
            if (function == "group_id") return at / group;
            if (function == "num_groups") return (size + group - 1) / group;
            return function == "local_size" ? group : size;
          }};
}

CStatement c_sequence(const CStatement& first, const CStatement& second) {
  return {first.text + second.text, [=](ItemState& s) {
            first.run(s);
            if (s.flow == ItemState::running) second.run(s);
          }};
}

class KernelWriter {
 public:
  explicit KernelWriter(std::mt19937_64& random) : random_(random) {}

  CStatement body() {
    add_variable(c_int, "n"), add_variable(c_uint, "m"), add_variable(c_long, "w");
    const CStatement first = declaration(c_id("global_id", 0));
    return c_sequence(first, block(3, false));
  }

 private:
  struct Variable {
    CExpression name;
    std::size_t slot;
  };
  static constexpr std::size_t pointer_slot = 511;

  int below(int limit) { return static_cast<int>(random_() % limit); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }
  CType any_type() {
    return one_of({c_int, c_int, c_int, c_uint, c_uint, c_long, c_ulong, c_ulong, c_char, c_uchar, c_short});
  }
  Variable any_variable() { return variables_[std::max(random_() % variables_.size(), random_() % variables_.size())]; }

  Variable add_variable(CType type, std::string name = "") {
    const std::size_t slot = slots_++;
    if (name.empty()) name = fmt::format("v{}", slot);
    return variables_.emplace_back(Variable{{name, type, [=](ItemState& s) { return s.variables.at(slot); }}, slot});
  }

  CExpression leaf() {
    switch (below(12)) {
      case 0:
      case 1:
        return c_literal(one_of({0, 1, 1, 2, 2, 3, 4, 7, 8, -1, 31, 255, 65536, 2147483647}));
      case 2:
        return c_id(one_of({"global_id", "local_id", "group_id"}), below(4) / 3);
      case 3:
        return c_id(one_of({"global_id", "global_size", "local_size", "num_groups"}), below(4) / 3);
      case 4:
        return c_binary(c_binary(c_id("group_id", 0), "*", c_id("local_size", 0)), "+", c_id("local_id", 0));
      default:
        return any_variable().name;
    }
  }

  CExpression expression(int depth) {
    if (depth == 0 || below(3) == 0) return leaf();
    const CExpression a = expression(depth - 1), b = expression(depth - 1);
    const CType type = common_type(a.type, b.type);
    const CExpression x = c_cast(type, a), y = c_cast(type, b);
    switch (below(16)) {
      case 0:
        return c_cast(any_type(), a);
      case 1:
        return {fmt::format("min({}, {})", x.text, y.text), type,
                [=](ItemState& s) { return std::min(x.value(s), y.value(s)); }};
      case 2:
        return {fmt::format("max({}, {})", x.text, y.text), type,
                [=](ItemState& s) { return std::max(x.value(s), y.value(s)); }};
      case 3: {
        const CExpression test = condition(1);
        return {fmt::format("({} ? {} : {})", test.text, a.text, b.text), type,
                [=](ItemState& s) { return test.value(s) != 0 ? x.value(s) : y.value(s); }};
      }
      case 4:
      case 5:
        return c_binary(a, one_of({"/", "%", "&", "|", "^", "<<", ">>", "<"}), b);
      case 6:
      case 7: {
        const CExpression small = c_literal(1 + below(4));
        return c_binary(a, one_of({"/", "%", "&", "<<", ">>", "*"}), small);
      }
      case 8:
        return c_binary(c_binary(c_binary(a, "/", b), "*", b), "+", c_binary(a, "%", b));
      default:
        return c_binary(a, one_of({"+", "+", "+", "-", "*"}), b);
    }
  }

  CExpression condition(int depth) {
    if (depth > 0 && below(3) == 0) {
      const CExpression a = condition(depth - 1), b = condition(depth - 1);
      const bool both = below(2) == 0;
      return {fmt::format("({} {} {})", a.text, both ? "&&" : "||", b.text), c_int,
              [=](ItemState& s) { return (a.value(s) != 0) == both ? b.value(s) : Integer{!both}; }};
    }
    const CExpression a = expression(depth), b = leaf();
    return c_binary(a, one_of({"<", "<", "<", "<=", ">", ">=", "==", "!="}), b);
  }

  static CStatement assignment(const Variable& variable, const CExpression& value) {
    return {fmt::format("{} = {}", variable.name.text, value.text),
            [=](ItemState& s) { s.variables.at(variable.slot) = variable.name.type.wrap(value.value(s)); }};
  }

  static CStatement update(const Variable& variable, const std::string& op, const CExpression& amount) {
    return {fmt::format("{} {}= {}", variable.name.text, op, amount.text),
            assignment(variable, c_binary(variable.name, op, amount)).run};
  }

  CStatement declaration(const CExpression& value) {
    const Variable variable = add_variable(any_type());
    const CStatement start = assignment(variable, value);
    return {fmt::format("{} {};\n", variable.name.type.name, start.text), start.run};
  }

  CStatement access() {
    const CExpression index = expression(2);
    const auto touch = [=](const char* format, RealAccess::Target target, int scale, bool from_pointer = false) {
      return CStatement{fmt::format(fmt::runtime(format), index.text), [=](ItemState& s) {
                          const Integer base = from_pointer ? s.variables[pointer_slot] : 0;
                          s.run.accesses.push_back({target, (base + index.value(s)) * scale});
                        }};
    };
    switch (below(10)) {
      case 0:
        return touch("array[{}] = 1;\n", RealAccess::array, 4);
      case 1:
        return touch("*(global int*)((global char*)out + {}) = 1;\n", RealAccess::out, 1);
      case 2:
        return touch("p[{}] = 1;\n", RealAccess::out, 4, true);
      case 3:
        return touch("*(out + {}) = 1;\n", RealAccess::out, 4);
      case 4:
      case 5:
        return declaration({fmt::format("in[{}]", index.text), c_int, [=](ItemState& s) {
                              const Integer offset = index.value(s) * 4;
                              s.run.accesses.push_back({RealAccess::in, offset});
                              return offset >= 0 && offset + 4 <= s.in_bytes ? s.loaded : 0;
                            }});
      default:
        return touch("out[{}] = 1;\n", RealAccess::out, 4);
    }
  }

  CStatement loop(int depth) {
    const CExpression limit = expression(1), amount = below(2) == 0 ? c_literal(1) : leaf();
    const CStatement start = declaration(below(2) == 0 ? c_literal(below(2)) : expression(1));
    const Variable counter = variables_.back();
    const int kind = below(10);
    const CExpression compared = below(6) == 0 ? c_binary(counter.name, "+", leaf()) : counter.name;
    CExpression test =
        c_binary(compared, kind < 7 ? one_of({"<", "<", "<", "<=", "!="}) : one_of({">", ">=", "!="}), limit);
    if (below(6) == 0) test = c_binary(test, "&", condition(0));
    const CStatement step = kind == 6   ? update(counter, one_of({"*", "<<"}), c_literal(2))
                            : kind == 7 ? update(counter, one_of({"/", ">>"}), c_literal(2))
                                        : update(counter, kind < 7 ? "+" : "-", amount);
    const CStatement body = block(depth - 1, true);
    const bool tests_last = below(8) == 0;
    const std::string text = tests_last ? fmt::format("do {} while ({}, {});\n", body.text, step.text, test.text)
                                        : fmt::format("for (; {}; {}) {}", test.text, step.text, body.text);
    return c_sequence(start, {text, [=](ItemState& s) {
                                for (bool untested = tests_last; std::exchange(untested, false) || test.value(s) != 0;
                                     step.run(s)) {
                                  body.run(s);
                                  if (--s.fuel < 0) s.flow = ItemState::returning, s.run.finished = false;
                                  if (s.flow == ItemState::returning) return;
                                  if (std::exchange(s.flow, ItemState::running) == ItemState::breaking) return;
                                }
                              }});
  }

  CStatement selection(int depth) {
    const CExpression selector = leaf();
    const std::array arms{block(depth - 1, false), block(depth - 1, false), block(depth - 1, false)};
    return {fmt::format("switch ({}) {{\ncase 1: {}default: {}break;\ncase 2: {}}}\n", selector.text, arms[0].text,
                        arms[1].text, arms[2].text),
            [=, falling = c_sequence(arms[0], arms[1])](ItemState& s) {
              const Integer value = selector.value(s);
              (value == 1 ? falling : value == 2 ? arms[2] : arms[1]).run(s);
            }};
  }

  CStatement statement(int depth, bool in_loop) {
    const int kind = below(depth > 0 ? 15 : 9);
    if (kind < 4) return access();
    if (kind < 6) return declaration(expression(2));
    if (kind == 6) {
      const CExpression amount = below(2) == 0 ? c_literal(1) : leaf();
      if (below(3) == 0) {
        return {fmt::format("p += {};\n", amount.text),
                [=](ItemState& s) { s.variables[pointer_slot] += amount.value(s); }};
      }
      const Variable variable = any_variable();
      const CStatement change = update(variable, one_of({"+", "+", "-", "*"}), amount);
      return {change.text + ";\n", change.run};
    }
    if (kind > 11) return kind == 14 ? selection(depth) : loop(depth);
    const CExpression test = condition(1);
    CStatement then, otherwise;
    if (kind < 9) {
      const auto flow = static_cast<ItemState::Flow>(in_loop ? 1 + below(3) : 3);
      then = {std::array{"", "continue;\n", "break;\n", "return;\n"}[flow], [=](ItemState& s) { s.flow = flow; }};
    } else {
      then = block(depth - 1, in_loop);
      if (kind == 9) otherwise = block(depth - 1, in_loop);
    }
    return {fmt::format("if {} {}{}{}", test.text, then.text, kind == 9 ? "else " : "", otherwise.text),
            [=](ItemState& s) { (test.value(s) != 0 ? then : otherwise).run(s); }};
  }

  CStatement block(int depth, bool in_loop) {
    const std::size_t outer = variables_.size();
    CStatement all;
    for (int count = below(3); count > 0; --count) all = c_sequence(all, statement(depth, in_loop));
    all = c_sequence(all, below(3) == 0 && depth > 0 ? loop(depth) : access());
    variables_.resize(outer);
    return {"{\n" + all.text + "}\n", all.run};
  }

  std::mt19937_64& random_;
  std::vector<Variable> variables_;
  std::size_t slots_ = 0;
};

}  // namespace

RandomKernel::RandomKernel(std::mt19937_64& random, const std::string& name) {
  const CStatement body = KernelWriter(random).body();
  text_ = fmt::format(
      "kernel void {}(global const int* in, global int* out, int n, uint m, long w) {{\n"
      "int array[64];\nglobal int* p = out;\n{}}}\n",
      name, body.text);
  body_ = body.run;
}

RealRun RandomKernel::run(const GridShape& grid, const GridPiece& piece, const RandomScalars& scalars,
                          std::int32_t loaded, Integer in_bytes) const {
  RealRun run;
  for (std::uint64_t y = piece.begin[1]; y < piece.end[1]; ++y) {
    for (std::uint64_t x = piece.begin[0]; x < piece.end[0]; ++x) {
      int fuel = run.finished ? 300 : 10;
      ItemState item{grid, run, fuel, {x, y, 0}, loaded, in_bytes, {scalars.n, scalars.m, scalars.w}};
      body_(item);
    }
  }
  return run;
}

}  // namespace clpool::test
