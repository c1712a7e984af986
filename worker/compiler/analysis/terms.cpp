#include "worker/compiler/analysis/terms.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "common/kernel/footprint/linear_form.hpp"

namespace clpool::analysis {
namespace {

using footprint::Interval;
using footprint::Wide;
using wire::Footprint;

std::optional<Wide> fold_constants(Footprint::Op op, Wide a, Wide b) {
  switch (op) {
    case Footprint::ADD:
      return a + b;
    case Footprint::SUBTRACT:
      return a - b;
    case Footprint::MULTIPLY:
      return a * b;
    case Footprint::DIVIDE:
      return b == 0 ? std::nullopt : std::optional(a / b);
    case Footprint::REMAINDER:
      return b == 0 ? std::nullopt : std::optional(a % b);
    case Footprint::BIT_AND:
      return a & b;
    case Footprint::LESS:
      return a < b ? 1 : 0;
    case Footprint::EQUAL:
      return a == b ? 1 : 0;
    default:
      return {};
  }
}

bool fits_the_wire(Wide value) { return Interval::of_type(64, true).holds({value, value}); }

}  // namespace

// Term::none is an unknown of no type, which the evaluator takes for any integer at all.
Terms::Terms() : entries_(1) {}

Term Terms::intern(const Node& node) {
  const auto [found, is_new] = index_.try_emplace(node, next());
  if (is_new) {
    const bool varies = node.op == Footprint::UNKNOWN || node.op == Footprint::COUNTER;
    const Term newest = std::max({varies ? next() : Term::none, entry(node.a).newest_unknown,
                                  entry(node.b).newest_unknown, entry(node.c).newest_unknown});
    entries_.push_back({node, newest});
  }
  return found->second;
}

std::optional<std::int64_t> Terms::constant_of(Term term) const {
  const Node node = (*this)[term];
  return node.op == Footprint::CONSTANT ? std::optional(node.value) : std::nullopt;
}

bool Terms::predates(Term term, Term moment) const {
  return entries_[static_cast<std::size_t>(term)].newest_unknown < moment;
}

bool Terms::is_condition(Term term) const {
  const Node node = (*this)[term];
  return node.op >= Footprint::LESS || (node.op == Footprint::CONSTANT && (node.value == 0 || node.value == 1));
}

Term Terms::constant(std::int64_t value) { return intern({.op = Footprint::CONSTANT, .value = value}); }

// `value` makes each one differ from all others.
Term Terms::unknown(IntegerType type) {
  return intern({.op = Footprint::UNKNOWN, .value = static_cast<std::int64_t>(next()), .type = type});
}

Term Terms::counter() { return intern({.op = Footprint::COUNTER, .value = static_cast<std::int64_t>(next())}); }

Term Terms::argument(std::uint32_t parameter, std::int64_t position, IntegerType type) {
  return intern({.op = Footprint::ARGUMENT, .value = position, .type = type, .parameter = parameter});
}

Term Terms::grid(Op op, std::int64_t dimension) { return intern({.op = op, .value = dimension}); }

Term Terms::wrap(Term term, IntegerType type) {
  const Node node = (*this)[term];
  if (is_condition(term) || (node.type.bits != 0 && type.holds(node.type))) return term;
  if (node.op == Footprint::CONSTANT) {
    const Interval range = Interval::of_type(type.bits, type.is_signed);
    const Wide wrapped = ((node.value - range.low) & (range.high - range.low)) + range.low;
    if (fits_the_wire(wrapped)) return constant(static_cast<std::int64_t>(wrapped));
  }
  const Term inner = unwrapped(term, type.bits);
  return inner == term ? intern({.op = Footprint::WRAP, .a = term, .type = type}) : wrap(inner, type);
}

Term Terms::unwrapped(Term term, unsigned bits) const {
  const Node node = (*this)[term];
  return node.op == Footprint::WRAP && node.type.bits >= bits ? node.a : term;
}

Term Terms::binary(Op op, Term a, Term b) {
  const auto left = constant_of(a), right = constant_of(b);
  if (left && right) {
    const auto folded = fold_constants(op, *left, *right);
    if (folded && fits_the_wire(*folded)) return constant(static_cast<std::int64_t>(*folded));
  }
  if (left && !right && (op == Footprint::ADD || op == Footprint::MULTIPLY)) return binary(op, b, a);
  if (right == 0 && (op == Footprint::ADD || op == Footprint::SUBTRACT)) return a;
  if (right == 0 && op == Footprint::MULTIPLY) return b;
  if (right == 1 && (op == Footprint::MULTIPLY || op == Footprint::DIVIDE)) return a;
  if (op == Footprint::SHIFT_LEFT && right && *right >= 0 && *right < 63) {
    return multiply(a, constant(std::int64_t{1} << *right));
  }
  if (a == b && a != Term::none && op == Footprint::EQUAL) return constant(1);
  if (is_condition(a) && is_condition(b)) {
    if (op == Footprint::BIT_AND) return both(a, b);
    if (op == Footprint::BIT_OR) return either(a, b);
    if (op == Footprint::EQUAL && right) return *right == 1 ? a : negation(a);
  }
  return intern({.op = op, .a = a, .b = b});
}

Term Terms::select(Term condition, Term if_true, Term if_false) {
  if (if_true == if_false) return if_true;
  if (const auto known = constant_of(condition)) return *known != 0 ? if_true : if_false;
  if (is_condition(if_true) && is_condition(if_false)) {
    if (const auto known = constant_of(if_false)) {
      return *known == 0 ? both(condition, if_true) : either(negation(condition), if_true);
    }
    if (constant_of(if_true)) return select(negation(condition), if_false, if_true);
  }
  return intern({.op = Footprint::SELECT, .a = if_true, .b = if_false, .c = condition});
}

Term Terms::nonzero(Term term) { return is_condition(term) ? term : negation(equal(term, constant(0))); }

Term Terms::negation(Term condition) {
  if (const auto known = constant_of(condition)) return constant(*known == 0 ? 1 : 0);
  const Node node = (*this)[condition];
  return node.op == Footprint::NOT ? node.a : intern({.op = Footprint::NOT, .a = condition});
}

Term Terms::both(Term a, Term b) {
  if (const auto known = constant_of(a)) return *known != 0 ? b : a;
  if (const auto known = constant_of(b)) return *known != 0 ? a : b;
  if (a == b) return a;
  return a == negation(b) ? constant(0) : intern({.op = Footprint::BOTH, .a = a, .b = b});
}

std::uint32_t Terms::emit(Term term, Footprint& footprint) {
  // Without recursion, as a long kernel makes a long chain.
  for (std::vector<Term> pending{term}; !pending.empty();) {
    Entry& top = entry(pending.back());
    const Node& node = top.node;
    const std::array operands{node.a, node.b, node.c};
    const auto missing =
        std::ranges::find_if(operands, [&](Term operand) { return operand != Term::none && !entry(operand).emitted; });
    if (missing != operands.end()) {
      pending.push_back(*missing);
      continue;
    }
    pending.pop_back();
    if (top.emitted) continue;
    // An operand that is missing where one is due gets an index past every node.
    const auto index_of = [&](Term operand, bool due) {
      if (operand != Term::none) return *entry(operand).emitted;
      return due ? std::numeric_limits<std::uint32_t>::max() : 0U;
    };
    Footprint::Node& out = *footprint.add_nodes();
    out.set_op(node.op);
    out.set_a(node.op == Footprint::ARGUMENT ? node.parameter : index_of(node.a, node.op >= Footprint::WRAP));
    out.set_b(index_of(node.b, node.op > Footprint::WRAP && node.op != Footprint::NOT));
    out.set_c(index_of(node.c, node.op == Footprint::SELECT));
    if (node.op != Footprint::UNKNOWN && node.op != Footprint::COUNTER) out.set_value(node.value);
    out.set_bits(node.type.bits);
    out.set_is_signed(node.type.is_signed);
    top.emitted = footprint.nodes_size() - 1;
  }
  return *entry(term).emitted;
}

}  // namespace clpool::analysis
