#pragma once

#include <optional>

#include "common/kernel/footprint.hpp"
#include "common/kernel/footprint/constraints.hpp"
#include "proto/footprint.pb.h"

namespace clpool::footprint {

/// Walks a footprint for one piece of one dispatch, and gives each access's offset as a linear form.
/// A node is evaluated when first needed, under the guards that hold there, and remembered while they hold.
/// Whatever is malformed, too deep or too costly comes out wild.
class Evaluator {
 public:
  using Step = wire::Footprint::Step;
  static constexpr int max_nodes = 16384;
  static constexpr int max_steps = 8192;

  /// The calling thread's own. It keeps its memory, so that a dispatch allocates nothing.
  static Evaluator& of_this_thread();

  /// False if the footprint says nothing. The inputs must outlive the walk.
  bool start(const wire::Footprint& footprint, const GridShape& grid, const GridPiece& piece,
             std::span<const BoundArgument> arguments);
  /// The next access that some item may reach, or null.
  const Step* next_access();

  const LinearForm& offset(const Step& access) { return value(access.node()); }
  bool in_bounds(const Step& access, std::uint64_t object_offset, std::uint64_t object_size);
  /// Whether each combination of atoms that the constraints allow is that of a real item and iteration.
  bool reaches_every_case(const LinearForm& form) const;
  const Constraints& constraints() const { return constraints_; }

 private:
  using Node = wire::Footprint::Node;
  using NodeId = std::uint32_t;

  // Each kind of id has an atom for each dimension. After them comes one for each node.
  static constexpr Atom global_ids = 0, local_ids = 3, group_ids = 6, node_atoms = 9;
  static constexpr int max_depth = 128;
  static constexpr int max_evaluations = 65536;

  struct Division {
    NodeId dividend = 0;
    std::int64_t divisor = 0;
    bool operator==(const Division&) const = default;
  };
  struct Slot {
    LinearForm form;
    Division division;  ///< If the node's atom is a quotient or remainder by a constant.
    bool is_remainder = false;
    bool known = false;
  };
  struct Scope {
    Constraints::Mark constraints;
    std::size_t evaluated;
  };
  class Descent;

  // evaluator.cpp: the walk, and conditions.
  void introduce_ids(const GridPiece& piece);
  Scope enter() const { return {constraints_.mark(), evaluated_.size()}; }
  void leave(const Scope& scope);
  const LinearForm& value(NodeId id);
  LinearForm difference(const Node& comparison);
  std::optional<bool> truth(NodeId id);
  bool assume(NodeId id, bool holds);
  bool assume_zero(const LinearForm& form, bool holds);

  // operations.cpp: the value of each kind of node.
  LinearForm compute(NodeId id, const Node& node);
  LinearForm opaque(NodeId id, const Interval& range) { return constraints_.introduce(node_atoms + id, range); }
  LinearForm argument(const Node& node) const;
  LinearForm id_form(Atom atom) const;
  LinearForm grid_value(NodeId id, const Node& node);
  LinearForm wrap(NodeId id, const LinearForm& form, const Interval& type);
  LinearForm select(NodeId id, const Node& node);
  LinearForm binary(NodeId id, const Node& node);
  LinearForm recombine(LinearForm sum);
  LinearForm multiply(NodeId id, const LinearForm& a, const LinearForm& b);
  LinearForm divide(NodeId id, const Node& node, const Interval& a, const Interval& b);
  LinearForm divide_down(NodeId id, NodeId dividend, Wide divisor, bool remainder);
  LinearForm shift(NodeId id, const Node& node, const Interval& a, const Interval& count);
  LinearForm bitwise(NodeId id, const Node& node, const Interval& a, const Interval& b);
  LinearForm extreme(NodeId id, const LinearForm& a, const LinearForm& b, bool least);

  const wire::Footprint* footprint_ = nullptr;
  const GridShape* grid_ = nullptr;
  std::span<const BoundArgument> arguments_;
  std::array<bool, 3> whole_groups_{};
  int next_step_ = 0;
  int depth_ = 0;
  int fuel_ = 0;

  Constraints constraints_;
  std::vector<Slot> slots_;
  std::vector<NodeId> evaluated_;
  std::vector<Scope> scopes_;
  const LinearForm wild_ = LinearForm::wild();
};

}  // namespace clpool::footprint
