#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/kernel/declared_access.hpp"
#include "common/kernel/declared_sharing.hpp"
#include "common/kernel/source.hpp"
#include "worker/allowlist/changes.hpp"
#include "worker/allowlist/emulated_doubles.hpp"
#include "worker/allowlist/fitness.hpp"
#include "worker/allowlist/shipped.hpp"

namespace clpool {
namespace {

struct Candidate {
  wire::AllowedSource source;
  std::vector<DeviceBuild> builds;
};

std::vector<Candidate> candidates_of(const wire::Allow& request) {
  std::vector<Candidate> candidates;
  for (const auto& source : request.sources()) candidates.push_back({source});
  for (auto& shipped : request.builtin() ? shipped_sources() : std::vector<wire::Source>()) {
    auto& source = candidates.emplace_back().source;
    source.set_origin(std::string(builtin_origin) + shipped.name());
    *source.mutable_source() = std::move(shipped);
  }
  for (auto& [source, builds] : candidates) {
    check_source(source.source());
    source.set_digest(source_digest(source.source()));
  }
  return candidates;
}

/// A session that emulates doubles also has the kernels under `#ifdef cl_khr_fp64`.
void add_emulated_kernels(wire::AllowedSource& source, BuildCache& cache, std::span<const wire::Device> devices) {
  if (devices.empty() || std::ranges::any_of(devices, &wire::Device::fp64)) return;
  const auto program = build_for(cache, source, with_emulated_doubles(devices.front())).program;
  if (!program) return;
  for (const auto& kernel : program->compiled.kernels())
    if (!has_name(source.kernels(), kernel.name())) source.add_kernels(kernel.name());
}

/// Compiles the source, and fills in its kernels.
void examine(Candidate& candidate, BuildCache& cache, std::span<const wire::Device> devices) {
  auto& [source, builds] = candidate;
  builds = build_for_all(cache, source, devices);
  if (std::ranges::none_of(builds, [](const auto& build) { return build.program != nullptr; }))
    throw Error(*builds.front().failure);
  source.clear_kernels();
  for (const auto* kernel : kernels_of(builds)) source.add_kernels(kernel->name());
  add_emulated_kernels(source, cache, devices);
  if (source.kernels().empty())
    fail(ErrorKind::build_failed, "{} has no kernel; allow the file that includes it",
         printable(source.source().name()));
  std::vector<std::string> refusals;
  for (const auto* kernel : kernels_of(builds))
    if (kernel->refused()) refusals.push_back(kernel->obstacle());
  if (std::ssize(refusals) == source.kernels_size()) fail(ErrorKind::build_failed, "{}", fmt::join(refusals, "\n"));
}

/// Only the compiler knows the kernels' names, and without checks it refuses the fewest.
void mark_unchecked(Candidate& candidate, const wire::Allow& request, BuildCache& cache,
                    std::span<const wire::Device> devices) {
  auto& source = candidate.source;
  source.add_unchecked("*");
  examine(candidate, cache, devices);
  source.clear_unchecked();
  if (request.only_kernel_unchecked() && source.kernels_size() > 1) {
    fail(ErrorKind::usage, "{} has {} kernels; name the one to leave without bounds checks, as in --unchecked {}",
         printable(source.source().name()), source.kernels_size(), printable(source.kernels(0)));
  }
  for (const auto& name : source.kernels()) {
    if (request.only_kernel_unchecked() || has_name(request.unchecked(), name)) source.add_unchecked(name);
  }
}

void require_known_unchecked(const wire::Allow& request, std::span<const Candidate> candidates) {
  std::vector<std::string> names;
  for (const auto& [source, builds] : candidates)
    names.insert(names.end(), source.kernels().begin(), source.kernels().end());
  for (const auto& name : request.unchecked()) {
    if (!has_name(names, name))
      fail(ErrorKind::bad_input, "--unchecked: there is no kernel \"{}\"{}", printable(name), suggestion(name, names));
  }
}

void add_compiler_notes(wire::OwnerReply& reply, const wire::Allow& request, std::span<const Candidate> candidates) {
  std::set<std::string> logs{""};
  std::vector<const wire::Kernel*> kernels;
  for (const auto& [source, builds] : candidates) {
    std::ranges::copy(kernels_of(builds), std::back_inserter(kernels));
    for (const auto& build : builds) {
      if (build.program && logs.insert(build.program->compiled.log()).second)
        reply.add_notes(build.program->compiled.log());
    }
  }
  const std::vector<std::string> declarations(request.access().begin(), request.access().end());
  for (const auto& hint : check_declared_access(kernels, declarations)) reply.add_notes(hint);
}

void declare_sharing(const wire::Allow& request, std::span<Candidate> candidates, wire::OwnerReply& reply) {
  std::vector<DeclarableSource> sources;
  for (auto& [source, builds] : candidates) sources.push_back({&source, kernels_of(builds)});
  for (const auto& text : request.partitions()) declare_partition(sources, text);
  for (const auto& text : request.reductions()) {
    for (const auto& hint : check_declared_reduction(sources, text)) reply.add_notes(hint);
  }
}

bool replaces(const wire::AllowedSource& fresh, const wire::AllowedSource& old) {
  const auto same = [](const auto& a, const auto& b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); };
  return fresh.origin() == old.origin() && same(fresh.source().options(), old.source().options()) &&
         (fresh.digest() == old.digest() || same(fresh.include_folders(), old.include_folders()));
}

void store_source(StoredAllowlist& stored, const wire::AllowedSource& fresh, wire::OwnerReply& reply) {
  std::erase_if(stored.sources, [&](const auto& old) {
    if (!replaces(fresh, old)) return false;
    if (old.digest() != fresh.digest()) reply.add_notes("replaced the earlier version: " + describe(old));
    return true;
  });
  // Copies of a file are one program, and the latest word on it holds for all.
  for (auto& other : stored.sources) {
    if (other.digest() != fresh.digest()) continue;
    other.clear_withdrawn();
    *other.mutable_unchecked() = fresh.unchecked();
    *other.mutable_declared() = fresh.declared();
  }
  stored.sources.push_back(fresh);
}

void note_shared_names(const StoredAllowlist& stored, const wire::AllowedSource& fresh, wire::OwnerReply& reply) {
  for (const auto& name : fresh.kernels()) {
    const auto rival = std::ranges::find_if(
        stored.sources, [&](const auto& other) { return other.digest() != fresh.digest() && has_kernel(other, name); });
    if (rival == stored.sources.end()) continue;
    reply.add_notes(
        fmt::format("note: another kernel is named \"{0}\" too ({1}), so jobs must name the source, as in "
                    "FILE.cl:{0}",
                    printable(name), describe(*rival)));
    return;
  }
}

}  // namespace

wire::OwnerReply try_compile(BuildCache& cache, const wire::Allow& request) {
  auto candidates = candidates_of(request);
  for (auto& candidate : candidates) examine(candidate, cache, {});
  wire::OwnerReply reply;
  add_compiler_notes(reply, request, candidates);
  return reply;
}

wire::OwnerReply allow(Allowlist& allowlist, const wire::Allow& request, std::span<const wire::Device> devices) {
  auto candidates = candidates_of(request);
  for (auto& candidate : candidates) {
    if (request.only_kernel_unchecked() || !request.unchecked().empty())
      mark_unchecked(candidate, request, allowlist.builds(), devices);
  }
  require_known_unchecked(request, candidates);
  for (auto& candidate : candidates) examine(candidate, allowlist.builds(), devices);

  wire::OwnerReply reply;
  declare_sharing(request, candidates, reply);
  add_compiler_notes(reply, request, candidates);
  allowlist.edit([&](StoredAllowlist& stored) {
    for (const auto& [source, builds] : candidates) store_source(stored, source, reply);
    for (const auto& [source, builds] : candidates) note_shared_names(stored, source, reply);
    if (request.from_authors()) {
      stored.authors.Clear();
      stored.authors.set_accepted(true);
    }
  });
  for (const auto& [source, builds] : candidates) list_source(*reply.mutable_kernels(), source, builds);
  return reply;
}

}  // namespace clpool
