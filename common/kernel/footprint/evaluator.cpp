#include "common/kernel/footprint/evaluator.hpp"

#include <algorithm>
#include <bit>

#include "common/base/per_thread.hpp"

namespace clpool::footprint {

using wire::Footprint;

/// One level of recursion into a node. It has no node if the index is bad or a limit is reached.
class Evaluator::Descent {
 public:
  Descent(Evaluator& evaluator, NodeId id) : depth_(evaluator.depth_) {
    const auto& nodes = evaluator.footprint_->nodes();
    if (++depth_ > max_depth || evaluator.fuel_ == 0 || id >= static_cast<NodeId>(nodes.size())) return;
    --evaluator.fuel_;
    node = &nodes[static_cast<int>(id)];
  }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --depth_; }

  const Node* node = nullptr;

 private:
  int& depth_;
};

Evaluator& Evaluator::of_this_thread() { return per_thread<Evaluator>(); }

bool Evaluator::start(const Footprint& footprint, const GridShape& grid, const GridPiece& piece,
                      std::span<const BoundArgument> arguments) {
  if (!footprint.complete() || footprint.nodes_size() > max_nodes || footprint.steps_size() > max_steps) return false;
  for (std::size_t d = 0; d < 3; ++d) {
    if (piece.begin[d] >= piece.end[d] || piece.end[d] > grid.size[d]) return false;
  }
  footprint_ = &footprint;
  grid_ = &grid;
  arguments_ = arguments;
  next_step_ = 0;
  fuel_ = max_evaluations;

  const auto nodes = static_cast<std::size_t>(footprint.nodes_size());
  leave({});
  scopes_.clear();
  if (slots_.size() < nodes) slots_.resize(nodes);
  constraints_.reset(node_atoms + nodes);
  introduce_ids(piece);
  return true;
}

void Evaluator::introduce_ids(const GridPiece& piece) {
  for (Atom d = 0; d < 3; ++d) {
    const std::uint64_t first = piece.begin[d], last = piece.end[d] - 1, group = grid_->group[d];
    constraints_.introduce(global_ids + d, {Wide{grid_->offset[d]} + first, Wide{grid_->offset[d]} + last}, true);
    constraints_.introduce(local_ids + d, {0, group == 0 ? last : std::min(last, group - 1)}, true);
    constraints_.introduce(group_ids + d, group == 0 ? Interval{0, last} : Interval{first / group, last / group}, true);
    whole_groups_[d] = group != 0 && first % group == 0 && last % group == group - 1;
  }
}

void Evaluator::leave(const Scope& scope) {
  for (; evaluated_.size() > scope.evaluated; evaluated_.pop_back()) slots_[evaluated_.back()].known = false;
  constraints_.restore(scope.constraints);
}

const Evaluator::Step* Evaluator::next_access() {
  while (next_step_ < footprint_->steps_size()) {
    const Step& step = footprint_->steps(next_step_++);
    if (step.depth() > scopes_.size()) continue;  // Under a guard that no item passes.
    if (step.depth() < scopes_.size()) {
      leave(scopes_[step.depth()]);
      scopes_.resize(step.depth());
    }
    if (step.action() != Footprint::GUARD) return &step;
    const Scope outer = enter();
    if (assume(step.node(), true)) {
      scopes_.push_back(outer);
    } else {
      leave(outer);
    }
  }
  return nullptr;
}

bool Evaluator::in_bounds(const Step& access, std::uint64_t object_offset, std::uint64_t object_size) {
  const LinearForm& form = offset(access);
  if (!std::has_single_bit(access.alignment())) return false;
  std::uint64_t low_bits = object_offset + static_cast<std::uint64_t>(form.constant());
  for (const LinearForm::Term& term : form.terms()) low_bits |= static_cast<std::uint64_t>(term.factor);
  return (low_bits & (access.alignment() - 1)) == 0 &&
         constraints_.within(form, {0, Wide{object_size} - access.size()});
}

bool Evaluator::reaches_every_case(const LinearForm& form) const {
  if (!constraints_.exact() || !constraints_.is_enumerated(form)) return false;
  const auto matters = [&](Atom atom) {
    return form.factor(atom) != 0 || constraints_.is_narrowed(atom) ||
           std::ranges::any_of(constraints_.facts(), [&](const Constraints::Fact& fact) {
             return fact.is_guard && fact.at_least_zero.factor(atom) != 0;
           });
  };
  // The constraints do not know that a global id follows from the other two.
  for (Atom d = 0; d < 3; ++d) {
    const bool by_group = matters(local_ids + d) || matters(group_ids + d);
    if (by_group && (!whole_groups_[d] || matters(global_ids + d))) return false;
  }
  return true;
}

const LinearForm& Evaluator::value(NodeId id) {
  if (id < slots_.size() && slots_[id].known) return slots_[id].form;
  const Descent descent(*this, id);
  if (descent.node == nullptr) return wild_;
  Slot& slot = slots_[id];
  slot.division = {};
  slot.form = compute(id, *descent.node);
  evaluated_.push_back(id);
  slot.known = true;
  return slot.form;
}

/// b - a
LinearForm Evaluator::difference(const Node& comparison) {
  const LinearForm& a = value(comparison.a());
  return value(comparison.b()).minus(a);
}

std::optional<bool> Evaluator::truth(NodeId id) {
  const Descent descent(*this, id);
  if (descent.node == nullptr) return {};
  const Node& node = *descent.node;
  switch (node.op()) {
    case Footprint::CONSTANT:
      return node.value() != 0;
    case Footprint::NOT:
      if (const auto inner = truth(node.a())) return !*inner;
      return {};
    case Footprint::BOTH: {
      const auto first = truth(node.a());
      if (first == false) return false;
      const auto second = truth(node.b());
      return second == true ? first : second;
    }
    case Footprint::LESS: {
      const Interval gap = constraints_.bounds(difference(node));
      if (gap.low > 0 || gap.high <= 0) return gap.low > 0;
      return {};
    }
    case Footprint::EQUAL: {
      const Interval gap = constraints_.bounds(difference(node));
      if (gap.low > 0 || gap.high < 0) return false;
      if (gap.is_point()) return true;
      return {};
    }
    default:
      return {};
  }
}

/// False if no item is left.
bool Evaluator::assume(NodeId id, bool holds) {
  const Descent descent(*this, id);
  const Node& node = descent.node == nullptr ? Node::default_instance() : *descent.node;
  switch (node.op()) {
    case Footprint::CONSTANT:
      return (node.value() != 0) == holds;
    case Footprint::NOT:
      return assume(node.a(), !holds);
    case Footprint::BOTH:
      if (holds) return assume(node.a(), true) && assume(node.b(), true);
      if (const auto first = truth(node.a())) return !*first || assume(node.b(), false);
      if (const auto second = truth(node.b())) return !*second || assume(node.a(), false);
      break;
    case Footprint::LESS:
      return constraints_.assume(holds ? difference(node).plus(-1) : difference(node).times(-1));
    case Footprint::EQUAL:
      return assume_zero(difference(node), holds);
    default:
      break;
  }
  constraints_.lose_exactness();
  return true;
}

bool Evaluator::assume_zero(const LinearForm& form, bool holds) {
  if (holds) return constraints_.assume(form) && constraints_.assume(form.times(-1));
  const Interval range = constraints_.bounds(form);
  if (range.low >= 0) return constraints_.assume(form.plus(-1));
  if (range.high <= 0) return constraints_.assume(form.times(-1).plus(-1));
  constraints_.lose_exactness();
  return true;
}

}  // namespace clpool::footprint
