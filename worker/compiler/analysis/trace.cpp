#include "worker/compiler/analysis/trace.hpp"

#include <algorithm>
#include <utility>

#include "common/kernel/footprint/evaluator.hpp"

namespace clpool::analysis {

using wire::Footprint;

Trace::Trace(Terms& terms) : terms_(terms), guards_(2) {}

Scope Trace::guarded(Scope outer, Term condition) {
  if (outer == Scope::unreachable) return outer;
  if (const auto known = terms_.constant_of(condition)) return *known != 0 ? outer : Scope::unreachable;
  const auto [found, is_new] = index_.try_emplace({outer, condition}, static_cast<Scope>(guards_.size()));
  if (is_new) {
    guards_.push_back({outer, condition, guard(outer).depth + 1});
    guard(outer).inner.push_back(found->second);
  }
  return found->second;
}

Trace::Junction Trace::join(Scope first, Scope second, Budget& budget) {
  Term by_first = terms_.constant(1), by_second = by_first;
  while (first != second) {
    budget.spend();
    const bool first_is_deeper = guard(first).depth >= guard(second).depth;
    Scope& scope = first_is_deeper ? first : second;
    Term& way = first_is_deeper ? by_first : by_second;
    way = terms_.both(guard(scope).condition, way);
    scope = guard(scope).outer;
  }
  return {guarded(first, terms_.either(by_first, by_second)), by_first};
}

void Trace::record(Scope scope, const Objects& objects, wire::Parameter::Space space, Access access,
                   const Origin& origin) {
  if (scope == Scope::unreachable) return;
  if (objects.size() > 1 && access.action == Footprint::WRITE) access.action = Footprint::MAY_WRITE;
  for (const Object& object : objects) {
    if (object.kind == Object::Kind::escaped) {
      escaped_accesses_.push_back({scope, space, access.action, access.accumulation});
      touch(scope, Object{}, {Footprint::CHECK, terms_.constant(0), 1, 1}, origin);  // This one always fails.
    } else {
      touch(scope, object, access, origin);
    }
  }
}

void Trace::touch(Scope scope, const Object& object, Access access, const Origin& origin) {
  if (object.kind == Object::Kind::array) {
    access.action = Footprint::CHECK;
    if (const auto offset = terms_.constant_of(access.offset); offset && *offset >= 0) {
      const auto begin = static_cast<std::uint64_t>(*offset);
      if (begin % access.alignment == 0 && begin <= object.id && access.size <= object.id - begin) return;
    }
  }
  guard(scope).touches[{object, access}].add(origin);
}

void Trace::resolve_escapes(const wire::Kernel& kernel, bool const_holds) {
  const Term anywhere = terms_.unknown_offset();
  for (const auto& [scope, space, action, accumulation] : escaped_accesses_) {
    for (const Object& object : escaped_) {
      if (object.kind != Object::Kind::parameter) continue;
      const wire::Parameter& parameter = kernel.parameters(static_cast<int>(object.id));
      const bool writes = action == Footprint::WRITE || action == Footprint::MAY_WRITE;
      if (parameter.space() != space || (writes && parameter.is_const() && const_holds)) continue;
      touch(scope, object, {writes ? Footprint::MAY_WRITE : action, anywhere, 1, 1, accumulation});
    }
  }
}

void Trace::note_accumulations(wire::Kernel& kernel) const {
  // Only the checks keep an atomic on its own buffer, and on a whole element of it.
  if (kernel.unchecked()) return;
  std::map<std::uint64_t, std::set<Accumulation>> by_parameter;
  for (const Guard& scope : guards_) {
    for (const auto& [touched, origin] : scope.touches) {
      const auto& [object, access] = touched;
      if (object.kind == Object::Kind::parameter && access.action != Footprint::CHECK)
        by_parameter[object.id].insert(access.accumulation);
    }
  }
  for (const auto& [index, kinds] : by_parameter) {
    wire::Parameter& parameter = *kernel.mutable_parameters(static_cast<int>(index));
    if (parameter.space() != wire::Parameter::GLOBAL || kinds.size() != 1 || kinds.contains({})) continue;
    parameter.mutable_accumulation()->set_operation(kinds.begin()->operation);
    parameter.mutable_accumulation()->set_scalar(kinds.begin()->scalar);
  }
}

/// A store that happens whether or not a condition holds does not depend on it.
void Trace::hoist_shared_writes(Scope scope) {
  Guard& mine = guard(scope);
  const auto opposite = index_.find({mine.outer, terms_.negation(mine.condition)});
  if (opposite == index_.end()) return;
  std::erase_if(mine.touches, [&](const auto& entry) {
    const auto& [touched, origin] = entry;
    if (touched.second.action != Footprint::WRITE) return false;
    const auto twin = guard(opposite->second).touches.extract(touched);
    if (!twin) return false;
    Origin& hoisted = guard(mine.outer).touches[touched];
    hoisted.add(origin);
    hoisted.add(twin.mapped());
    return true;
  });
}

void Trace::emit(Footprint& footprint) {
  for (std::vector<Scope> pending{Scope::kernel}; !pending.empty();) {
    const Guard& scope = guard(pending.back());
    pending.pop_back();
    if (!scope.needed) continue;
    if (scope.depth > 0) {
      Footprint::Step& step = *footprint.add_steps();
      step.set_depth(scope.depth - 1);
      step.set_node(terms_.emit(scope.condition, footprint));
    }
    for (const auto& [touched, origin] : scope.touches) {
      const auto& [object, access] = touched;
      Footprint::Step& step = *footprint.add_steps();
      step.mutable_checks()->Add(origin.checks.begin(), origin.checks.end());
      step.set_line(origin.line);
      step.set_action(access.action);
      step.set_depth(scope.depth);
      step.set_node(terms_.emit(access.offset, footprint));
      step.set_size(access.size);
      step.set_alignment(static_cast<std::uint32_t>(access.alignment));
      if (object.kind == Object::Kind::parameter) {
        step.set_parameter(static_cast<std::uint32_t>(object.id));
      } else {
        step.set_array_size(object.id);
      }
    }
    pending.insert(pending.end(), scope.inner.rbegin(), scope.inner.rend());
  }
}

void Trace::finish(wire::Kernel& kernel, bool const_holds) {
  resolve_escapes(kernel, const_holds);
  note_accumulations(kernel);
  // A scope is younger than those around it, so this goes from the inside out.
  for (std::size_t i = guards_.size() - 1; i > static_cast<std::size_t>(Scope::kernel); --i) {
    hoist_shared_writes(static_cast<Scope>(i));
  }
  for (auto scope = guards_.rbegin(); scope != guards_.rend(); ++scope) {
    scope->needed = scope->needed || !scope->touches.empty();
    if (scope->needed) guard(scope->outer).needed = true;
    for (const auto& [touched, origin] : scope->touches) {
      const auto& [object, access] = touched;
      if (object.kind != Object::Kind::parameter || access.action == Footprint::CHECK) continue;
      wire::Parameter& parameter = *kernel.mutable_parameters(static_cast<int>(object.id));
      if (access.action == Footprint::READ) parameter.set_may_read(true);
      if (access.action != Footprint::READ) parameter.set_may_write(true);
    }
  }
  Footprint& made = *kernel.mutable_footprint();
  made.set_complete(true);
  made.mutable_checks()->Add(checks_.begin(), checks_.end());
  emit(made);
  using footprint::Evaluator;
  if (made.nodes_size() > Evaluator::max_nodes || made.steps_size() > Evaluator::max_steps) kernel.clear_footprint();
}

}  // namespace clpool::analysis
