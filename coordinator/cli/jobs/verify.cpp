#include "coordinator/cli/jobs/verify.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool::cli {
namespace {

/// A worker never hands out a kernel's source, but the user may well have the file that its owner allowed.
std::vector<Source> sources_at_hand(const Job& job, std::span<const Signature> kernels) {
  auto sources = sources_of(job);
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(".", unreadable)) {
    if (entry.path().extension() != ".cl" || !entry.is_regular_file(unreadable)) continue;
    try {
      auto source = Source::from_file(entry.path());
      if (std::ranges::count(kernels, source.digest(), &Signature::digest) != 0) sources.push_back(std::move(source));
    } catch (const Error&) {
      // Then it is not the one.
    }
  }
  return sources;
}

Station second_station(const Pool& pool, const Job& job, const BoundJob& bound, const Station& first,
                       const JobOptions& options) {
  auto needs = needs_of(job, options);
  needs.on.clear();
  needs.memory = bound.memory();
  for (const auto& device : pool.devices(needs)) {
    if (same_device(device, first.session.device())) continue;
    if (Station second(pool.connect(device), job); second.has(first.signatures)) return second;
  }
  try {
    const auto sources = sources_at_hand(job, first.signatures);
    auto pinned = job;
    for (std::size_t i = 0; i < job.kernels.size(); ++i) {
      const auto source = std::ranges::find(sources, first.signatures[i].digest, &Source::digest);
      if (source != sources.end()) pinned.kernels[i].source = *source;
    }
    Station reference(Pool::reference(sources).connect(), pinned);
    if (reference.has(first.signatures)) return reference;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_allowed) throw error.within("--verify has no second device");
  }
  fail(ErrorKind::no_device,
       "--verify: no second device allows the same kernels, and the reference interpreter needs their source; name "
       "each as FILE.cl");
}

std::string verifier_place(const Device& device) { return "--verify on " + device_text(device); }

}  // namespace

Verifier::Verifier(const Pool& pool, const Job& job, const BoundJob& bound, const Station& first,
                   const JobOptions& options, std::optional<double> tolerance)
    : job_(bound),
      first_(first.session.device()),
      station_(second_station(pool, job, bound, first, options)),
      plan_(at_place(verifier_place(device()), [&] { return Plan(bound, station_, options.dispatch); })) {
  auto trial = station_.session.list();
  at_place(verifier_place(device()), [&] { plan_.add_steps(trial); });
  for (const auto& output : bound.outputs) {
    kept_.push_back(
        {Comparison(bound.buffers[output.buffer].form, tolerance), std::make_unique<AtomicFile>(output.path)});
  }
}

void Verifier::keep(std::size_t output, std::span<const std::byte> elements) {
  kept_[output].comparison.survey(elements);
  kept_[output].file->write(as_text(elements));
}

void Verifier::run(Meter& meter) {
  at_place(verifier_place(device()), [&] {
    execute(plan_, station_.session.queue(), [this](std::size_t output, auto elements) { compare(output, elements); },
            {.meter = &meter, .quiet = true});
  });
}

void Verifier::compare(std::size_t output, std::span<const std::byte> elements) {
  auto& kept = kept_[output];
  const auto before = scratch_.take(elements.size());
  read_exactly(kept.file->fd(), kept.compared, before);
  kept.compared += before.size();
  if (const auto difference = kept.comparison.compare(before, elements)) {
    fail(ErrorKind::device, "the results differ, first at {}{}: {} here, and {} on {}{}",
         printable(job_.buffers[job_.outputs[output].buffer].name), difference->where, difference->second,
         difference->first, device_text(first_),
         difference->tolerance ? fmt::format(". The tolerance is {}; --tolerance changes it", *difference->tolerance)
                               : "");
  }
}

double Verifier::tolerance() const {
  double loosest = 0;
  for (const auto& kept : kept_) loosest = std::max(loosest, kept.comparison.tolerance());
  return loosest;
}

bool Verifier::identical() const {
  return std::ranges::all_of(kept_, [](const Kept& kept) { return kept.comparison.identical(); });
}

}  // namespace clpool::cli
