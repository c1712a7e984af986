#include "coordinator/cli/jobs/site.hpp"

#include "common/base/fail.hpp"

namespace clpool::cli {

std::vector<Source> sources_of(const Job& job) {
  std::vector<Source> sources;
  for (const auto& kernel : job.kernels) {
    if (kernel.source) sources.push_back(*kernel.source);
  }
  return sources;
}

Pool pool_for(const Job& job, const JobOptions& options) {
  const auto& on = options.on;
  const auto sources = sources_of(job);
  if (options.publish && sources.empty()) fail(ErrorKind::usage, "--publish needs a kernel's file, as in FILE.cl:NAME");
  if (on != "local" && !on.starts_with("local:")) {
    try {
      auto pool = Pool::open();
      for (const auto& source : sources) {
        if (options.publish) pool.publish(source);
      }
      return pool;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::no_pool || !on.empty()) throw;
    }
  }
  return Pool::local(sources);
}

Needs needs_of(const Job& job, const JobOptions& options) {
  return {.kernels = job.kernels, .on = options.on, .strict_floats = options.dispatch.strict_floats, .f64 = job.f64};
}

std::string device_text(const Device& device) { return fmt::format("{} ({})", device.node, device.name); }

std::vector<Signature> signatures_of(const Worksite& site) {
  std::vector<Signature> signatures;
  signatures.reserve(site.kernels.size());
  for (const auto& kernel : site.kernels) signatures.push_back(kernel.signature());
  return signatures;
}

Worksite open_site(const Pool& pool, const Job& job, const JobOptions& options) {
  auto needs = needs_of(job, options);
  try {
    return open_worksite(pool, needs, job.kernel_places);
  } catch (const Error& error) {
    if (!job.from_file || error.kind() == ErrorKind::unreachable) throw;
    // If a device fits but for one kernel, the mistake is on that kernel's line.
    needs.kernels.clear();
    pool.devices(needs);
    for (std::size_t i = 0; i < job.kernels.size(); ++i) {
      needs.kernels = {job.kernels[i]};
      at_place(job.kernel_places[i], [&] { pool.devices(needs); });
    }
    throw;
  }
}

}  // namespace clpool::cli
