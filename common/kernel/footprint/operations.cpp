// The value of each kind of node: a linear form where there is one, and otherwise a new atom with a range.

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/kernel/footprint/evaluator.hpp"

namespace clpool::footprint {
namespace {

using wire::Footprint;

bool has_valid_type(const Footprint::Node& node) {
  return node.bits() == 8 || node.bits() == 16 || node.bits() == 32 || node.bits() == 64;
}

/// The range of an operation that is monotonic in each operand.
template <class Operation>
Interval over_corners(const Interval& a, const Interval& b, Operation operation) {
  const auto [low, high] = std::minmax(
      {operation(a.low, b.low), operation(a.low, b.high), operation(a.high, b.low), operation(a.high, b.high)});
  return {low, high};
}

/// Anything past the limits of an atom comes out as some other value past them.
Wide capped_product(Wide a, Wide b) {
  Wide product = 0;
  return __builtin_mul_overflow(a, b, &product) ? power_of_two(126) : product;
}

/// The least 2^n - 1 that is at least `value`.
Wide ones_covering(Wide value) {
  Wide ones = 0;
  while (ones < value) ones = 2 * ones + 1;
  return ones;
}

}  // namespace

LinearForm Evaluator::compute(NodeId id, const Node& node) {
  switch (node.op()) {
    case Footprint::CONSTANT:
      return LinearForm(node.value());
    case Footprint::UNKNOWN:
    case Footprint::ARGUMENT:
    case Footprint::WRAP: {
      if (!has_valid_type(node)) return wild_;
      const Interval type = Interval::of_type(node.bits(), node.is_signed());
      if (node.op() == Footprint::WRAP) return wrap(id, value(node.a()), type);
      return node.op() == Footprint::UNKNOWN ? opaque(id, type) : wrap(id, argument(node), type);
    }
    case Footprint::COUNTER:
      return constraints_.introduce(node_atoms + id, {0, power_of_two(64)}, true);
    case Footprint::GLOBAL_ID:
    case Footprint::LOCAL_ID:
    case Footprint::GROUP_ID:
    case Footprint::GLOBAL_SIZE:
    case Footprint::LOCAL_SIZE:
    case Footprint::GROUP_COUNT:
    case Footprint::GLOBAL_OFFSET:
      return grid_value(id, node);
    case Footprint::SELECT:
      return select(id, node);
    case Footprint::LESS:
    case Footprint::EQUAL:
    case Footprint::NOT:
    case Footprint::BOTH:
      if (const auto known = truth(id)) return LinearForm(*known ? 1 : 0);
      return opaque(id, {0, 1});
    default:
      return binary(id, node);
  }
}

LinearForm Evaluator::argument(const Node& node) const {
  static_assert(std::endian::native == std::endian::little);
  if (node.a() >= arguments_.size()) return wild_;
  const std::string_view bytes = arguments_[node.a()].value;
  const auto position = static_cast<std::uint64_t>(node.value());
  const std::size_t size = node.bits() / 8;
  if (position > bytes.size() || size > bytes.size() - position) return wild_;
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data() + position, size);
  return LinearForm(bits);
}

LinearForm Evaluator::id_form(Atom atom) const {
  const Interval& range = constraints_.range(atom);
  return range.is_point() ? LinearForm(range.low) : LinearForm::of_atom(atom);
}

LinearForm Evaluator::grid_value(NodeId id, const Node& node) {
  if (node.value() < 0 || node.value() > 2) return wild_;
  const auto d = static_cast<Atom>(node.value());
  const std::uint64_t size = grid_->size[d], group = grid_->group[d];
  switch (node.op()) {
    case Footprint::GLOBAL_ID:
      return id_form(global_ids + d);
    case Footprint::LOCAL_ID:
      return id_form(local_ids + d);
    case Footprint::GROUP_ID:
      return id_form(group_ids + d);
    case Footprint::GLOBAL_SIZE:
      return LinearForm(size);
    case Footprint::LOCAL_SIZE:
      return group == 0 ? opaque(id, {1, power_of_two(64) - 1}) : LinearForm(group);
    case Footprint::GROUP_COUNT:
      return group == 0 ? opaque(id, {1, size}) : LinearForm((size - 1) / group + 1);
    default:
      return LinearForm(grid_->offset[d]);
  }
}

LinearForm Evaluator::wrap(NodeId id, const LinearForm& form, const Interval& type) {
  if (constraints_.within(form, type)) return form;
  if (!form.is_wild()) {
    // It stays linear if every item wraps the same number of times.
    const Wide period = type.high - type.low + 1;
    const LinearForm shifted = form.plus(-period * floor_divide(constraints_.bounds(form).low - type.low, period));
    if (constraints_.within(shifted, type)) return shifted;
  }
  return opaque(id, type);
}

LinearForm Evaluator::select(NodeId id, const Node& node) {
  if (const auto known = truth(node.c())) return value(*known ? node.a() : node.b());
  std::optional<Interval> hull;
  for (const bool holds : {true, false}) {
    const Scope outer = enter();
    if (assume(node.c(), holds)) {
      const Interval side = constraints_.bounds(value(holds ? node.a() : node.b()));
      hull = hull ? Interval{std::min(hull->low, side.low), std::max(hull->high, side.high)} : side;
    }
    leave(outer);
  }
  return hull ? opaque(id, *hull) : wild_;
}

LinearForm Evaluator::binary(NodeId id, const Node& node) {
  const LinearForm& a = value(node.a());
  const LinearForm& b = value(node.b());
  if (a.is_wild() || b.is_wild()) return wild_;
  switch (node.op()) {
    case Footprint::ADD:
    case Footprint::SUBTRACT:
      return recombine(a.plus(b, node.op() == Footprint::ADD ? 1 : -1));
    case Footprint::MULTIPLY:
      return multiply(id, a, b);
    case Footprint::MIN:
    case Footprint::MAX:
      return extreme(id, a, b, node.op() == Footprint::MIN);
    default:
      break;
  }
  const Interval left = constraints_.bounds(a), right = constraints_.bounds(b);
  if (!LinearForm::atom_limits.holds(left) || !LinearForm::atom_limits.holds(right)) return wild_;
  switch (node.op()) {
    case Footprint::DIVIDE:
    case Footprint::REMAINDER:
      return divide(id, node, left, right);
    case Footprint::SHIFT_LEFT:
    case Footprint::SHIFT_RIGHT:
      return shift(id, node, left, right);
    case Footprint::BIT_AND:
    case Footprint::BIT_OR:
    case Footprint::BIT_XOR:
      return bitwise(id, node, left, right);
    default:
      return wild_;
  }
}

/// Puts together what a kernel took apart: group * size + local id, and quotient * divisor + remainder.
LinearForm Evaluator::recombine(LinearForm sum) {
  if (sum.terms().size() < 2) return sum;
  for (Atom d = 0; d < 3; ++d) {
    const std::int64_t factor = sum.factor(local_ids + d);
    const Wide group = grid_->group[d];
    if (factor == 0 || group == 0) continue;
    if (sum.factor(group_ids + d) != factor * group && sum.factor(global_ids + d) != -factor) continue;
    const LinearForm by_group = LinearForm::of_atom(local_ids + d).plus(LinearForm::of_atom(group_ids + d), group);
    sum = sum.plus(LinearForm::of_atom(global_ids + d).minus(by_group).plus(-Wide{grid_->offset[d]}), factor);
  }
  for (const auto [factor, atom] : sum.terms()) {
    if (atom < node_atoms) continue;
    const Slot& remainder = slots_[atom - node_atoms];
    if (!remainder.is_remainder || remainder.division.divisor == 0) continue;
    for (const auto [other_factor, other] : sum.terms()) {
      if (other < node_atoms || other_factor != Wide{factor} * remainder.division.divisor) continue;
      const Slot& quotient = slots_[other - node_atoms];
      if (quotient.is_remainder || quotient.division != remainder.division) continue;
      const LinearForm parts = LinearForm::of_atom(atom).plus(LinearForm::of_atom(other), remainder.division.divisor);
      return sum.plus(value(remainder.division.dividend).minus(parts), factor);
    }
  }
  return sum;
}

LinearForm Evaluator::multiply(NodeId id, const LinearForm& a, const LinearForm& b) {
  if (b.is_constant() && magnitude(b.constant()) <= LinearForm::max_factor) return a.times(b.constant());
  const Interval left = constraints_.bounds(a), right = constraints_.bounds(b);
  if (left.is_point() && magnitude(left.low) <= LinearForm::max_factor) return b.times(left.low);
  if (right.is_point() && magnitude(right.low) <= LinearForm::max_factor) return a.times(right.low);
  return opaque(id, over_corners(left, right, capped_product));
}

LinearForm Evaluator::divide(NodeId id, const Node& node, const Interval& a, const Interval& b) {
  if (b.low <= 0 && b.high >= 0) return wild_;
  const bool remainder = node.op() == Footprint::REMAINDER;
  if (a.low >= 0 && b.is_point() && b.low > 0 && b.low <= LinearForm::max_factor) {
    return divide_down(id, node.a(), b.low, remainder);
  }
  if (!remainder) return opaque(id, over_corners(a, b, std::divides()));
  if (a.is_point() && b.is_point()) return LinearForm(a.low % b.low);
  const Wide most = std::max(magnitude(b.low), magnitude(b.high)) - 1;
  return opaque(id, {std::clamp<Wide>(a.low, -most, 0), std::clamp<Wide>(a.high, 0, most)});
}

/// The quotient rounded down, or what that leaves. `divisor` is 1 to max_factor.
LinearForm Evaluator::divide_down(NodeId id, NodeId dividend, Wide divisor, bool remainder) {
  const LinearForm& whole = value(dividend);
  const auto quotients = [&](const LinearForm& form) {
    const Interval range = constraints_.bounds(form);
    return Interval{floor_divide(range.low, divisor), floor_divide(range.high, divisor)};
  };
  for (const LinearForm& multiples : {LinearForm(), whole.whole_multiples(divisor)}) {
    const Interval carry = quotients(whole.plus(multiples, -divisor));
    if (!carry.is_point()) continue;
    const LinearForm quotient = multiples.plus(carry.low);
    return remainder ? whole.plus(quotient, -divisor) : quotient;
  }
  slots_[id].division = {dividend, static_cast<std::int64_t>(divisor)};
  slots_[id].is_remainder = remainder;
  if (remainder) return opaque(id, {0, divisor - 1});
  const LinearForm quotient = opaque(id, quotients(whole));
  const LinearForm left_over = whole.plus(quotient, -divisor);
  constraints_.define(left_over);
  constraints_.define(LinearForm(divisor - 1).minus(left_over));
  return quotient;
}

LinearForm Evaluator::shift(NodeId id, const Node& node, const Interval& a, const Interval& count) {
  if (!Interval{0, 63}.holds(count)) return wild_;
  const Interval scale{power_of_two(static_cast<unsigned>(count.low)), power_of_two(static_cast<unsigned>(count.high))};
  const bool left = node.op() == Footprint::SHIFT_LEFT;
  if (scale.is_point() && scale.low <= LinearForm::max_factor) {
    return left ? value(node.a()).times(scale.low) : divide_down(id, node.a(), scale.low, false);
  }
  return opaque(id, over_corners(a, scale, left ? capped_product : floor_divide));
}

LinearForm Evaluator::bitwise(NodeId id, const Node& node, const Interval& a, const Interval& b) {
  if (node.op() != Footprint::BIT_AND) {
    if (a.is_point() && b.is_point()) return LinearForm(node.op() == Footprint::BIT_OR ? a.low | b.low : a.low ^ b.low);
    if (a.low < 0 || b.low < 0) return wild_;
    return opaque(id, {0, std::min(a.high + b.high, ones_covering(std::max(a.high, b.high)))});
  }
  if (a.is_point() && b.is_point()) return LinearForm(a.low & b.low);
  if (a.is_point() || b.is_point()) {
    const Wide mask = a.is_point() ? a.low : b.low;
    if (mask >= 0 && mask < LinearForm::max_factor && (mask & (mask + 1)) == 0) {
      return divide_down(id, a.is_point() ? node.b() : node.a(), mask + 1, true);
    }
  }
  if (a.low < 0 && b.low < 0) return wild_;
  return opaque(id, {0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)});
}

LinearForm Evaluator::extreme(NodeId id, const LinearForm& a, const LinearForm& b, bool least) {
  const Interval gap = constraints_.bounds(b.minus(a));
  if (gap.low >= 0) return least ? a : b;
  if (gap.high <= 0) return least ? b : a;
  const auto pick = [&](Wide x, Wide y) { return least ? std::min(x, y) : std::max(x, y); };
  return opaque(id, over_corners(constraints_.bounds(a), constraints_.bounds(b), pick));
}

}  // namespace clpool::footprint
