// Which of a kernel's checks one dispatch can do without.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/base/text.hpp"
#include "common/kernel/footprint.hpp"
#include "common/kernel/footprint/evaluator.hpp"
#include "proto/kernel.pb.h"

namespace clpool {
namespace {

using footprint::Evaluator;

constexpr std::uint32_t checks_per_word = 64;

std::uint64_t bit_of_check(std::uint32_t check) { return std::uint64_t{1} << check % checks_per_word; }

bool stays_inside(Evaluator& evaluator, const Evaluator::Step& access, const wire::Kernel& kernel,
                  std::span<const BoundArgument> arguments) {
  if (access.has_parameter() && access.parameter() >= std::min<std::size_t>(arguments.size(), kernel.parameters_size()))
    return false;
  const auto object =
      access.has_parameter() ? arguments[access.parameter()] : BoundArgument{.length = access.array_size()};
  if (!evaluator.in_bounds(access, object.offset, object.length)) return false;
  // The executor may copy a constant range to the start of another buffer.
  const bool may_move = object.offset != 0 &&
                        kernel.parameters(static_cast<int>(access.parameter())).space() == wire::Parameter::CONSTANT;
  if (may_move && !evaluator.in_bounds(access, 0, object.length)) return false;
  if (!object.resident) return true;
  const footprint::Interval starts{object.resident->begin, footprint::Wide{object.resident->end} - access.size()};
  return evaluator.constraints().within(evaluator.offset(access), starts);
}

void keep_checks(const wire::Footprint& footprint, const Evaluator::Step& access, Proof& proof) {
  auto& spared = proof.spared;
  if (std::exchange(proof.all, false)) {
    for (const std::uint32_t check : footprint.checks()) {
      spared.resize(std::max<std::size_t>(spared.size(), check / checks_per_word + 1));
      spared[check / checks_per_word] |= bit_of_check(check);
    }
  }
  for (const std::uint32_t check : access.checks())
    if (proof.spares(check)) spared[check / checks_per_word] ^= bit_of_check(check);
  while (!spared.empty() && spared.back() == 0) spared.pop_back();
}

/// Calls `use` with each step that is not proved. False if the footprint says nothing.
bool for_each_doubt(const wire::Kernel& kernel, const GridShape& grid, const GridPiece& piece,
                    std::span<const BoundArgument> arguments, auto use) {
  Evaluator& evaluator = Evaluator::of_this_thread();
  if (!evaluator.start(kernel.footprint(), grid, piece, arguments)) return false;
  while (const auto* access = evaluator.next_access())
    if (!stays_inside(evaluator, *access, kernel, arguments)) use(*access);
  return true;
}

}  // namespace

bool Proof::spares(std::uint32_t check) const {
  const std::size_t word = check / checks_per_word;
  return all || (word < spared.size() && (spared[word] & bit_of_check(check)) != 0);
}

bool Proof::implies(const Proof& other) const {
  if (all || other.all) return all;
  return other.spared.size() <= spared.size() &&
         std::equal(other.spared.begin(), other.spared.end(), spared.begin(),
                    [](std::uint64_t theirs, std::uint64_t mine) { return (theirs & ~mine) == 0; });
}

Proof prove_bounds(const wire::Kernel& kernel, const GridShape& grid, std::span<const BoundArgument> arguments) {
  return prove_bounds(kernel, grid, {{}, grid.size}, arguments);
}

Proof prove_bounds(const wire::Kernel& kernel, const GridShape& grid, const GridPiece& piece,
                   std::span<const BoundArgument> arguments) {
  Proof proof{.all = true};
  const auto doubt = [&](const Evaluator::Step& access) { keep_checks(kernel.footprint(), access, proof); };
  return for_each_doubt(kernel, grid, piece, arguments, doubt) ? proof : Proof{};
}

Proof likely_proof(const wire::Kernel& kernel) {
  using wire::Footprint;
  const Footprint& footprint = kernel.footprint();
  if (!footprint.complete() || kernel.always_checked()) return {};
  std::vector<bool> from_memory;
  const auto is_from_memory = [&](std::uint32_t node) { return node < from_memory.size() && from_memory[node]; };
  for (const Footprint::Node& node : footprint.nodes()) {
    const int operands = node.op() < Footprint::WRAP                                   ? 0
                         : node.op() == Footprint::WRAP || node.op() == Footprint::NOT ? 1
                                                                                       : 2;
    from_memory.push_back(node.op() == Footprint::UNKNOWN || (operands > 0 && is_from_memory(node.a())) ||
                          (operands > 1 && is_from_memory(node.b())));
  }
  Proof proof{.all = true};
  for (const Footprint::Step& step : footprint.steps())
    if (step.action() != Footprint::GUARD && is_from_memory(step.node())) keep_checks(footprint, step, proof);
  return proof;
}

void proof_inputs(const wire::Kernel& kernel, const GridShape& grid, const GridPiece& piece,
                  std::span<const BoundArgument> arguments, std::string& key) {
  key.clear();
  const auto add = [&](const auto&... numbers) {
    (key.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  };
  add(grid.dimensions, grid.size, grid.group, grid.offset, piece.begin, piece.end);
  for (int i = 0; i < kernel.parameters_size(); ++i) {
    const BoundArgument& argument = arguments[static_cast<std::size_t>(i)];
    const wire::Parameter& parameter = kernel.parameters(i);
    if (parameter.space() != wire::Parameter::VALUE) {
      const ByteRange resident = argument.resident.value_or(ByteRange{0, argument.length});
      add(argument.offset, argument.length, resident.begin, resident.end);
    } else if (parameter.type().scalar() < wire::F16) {
      // A footprint never reads a float.
      key += argument.value;
    }
  }
}

std::string why_checked(const wire::Kernel& kernel, const GridShape& grid, const GridPiece& piece,
                        std::span<const BoundArgument> arguments) {
  constexpr std::size_t most_named = 4;
  if (kernel.unchecked()) return "";
  if (kernel.always_checked()) return "no proof is trusted with this device's driver";
  std::set<std::pair<std::uint32_t, std::string>> doubts;
  const auto note = [&](const Evaluator::Step& access) {
    const auto index = static_cast<int>(access.parameter());
    const bool named = access.has_parameter() && index >= 0 && index < kernel.parameters_size();
    doubts.emplace(access.line(), named ? printable(kernel.parameters(index).name()) : "an index");
  };
  if (!for_each_doubt(kernel, grid, piece, arguments, note)) return "its code is too involved to follow";
  std::vector<std::string> words;
  for (const auto& [line, name] : doubts) {
    if (words.size() == most_named) {
      words.push_back(fmt::format("and {} more", doubts.size() - most_named));
      break;
    }
    words.push_back(line == 0 ? name : fmt::format("{} at line {}", name, line));
  }
  return words.empty() ? "" : fmt::format("not proved in bounds: {}", fmt::join(words, ", "));
}

}  // namespace clpool
