#include "coordinator/cli/jobs/station.hpp"

#include <algorithm>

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
  return {.kernels = job.kernels, .on = options.on, .strict_floats = options.dispatch.strict_floats};
}

std::string device_text(const Device& device) { return fmt::format("{} ({})", device.node, device.name); }

bool same_device(const Device& a, const Device& b) { return a.node == b.node && a.index == b.index; }

Station::Station(Worksite site) : Worksite(std::move(site)) {
  for (const auto& kernel : kernels) signatures.push_back(kernel.signature());
}

Station::Station(Session connected, const Job& job)
    : Station(build_kernels(std::move(connected), job.kernels, job.kernel_places)) {}

bool Station::has(std::span<const Signature> others) const {
  return std::ranges::equal(signatures, others, {}, &Signature::digest, &Signature::digest);
}

Station open_station(const Pool& pool, const Job& job, const JobOptions& options) {
  auto needs = needs_of(job, options);
  try {
    return Station(open_worksite(pool, needs, job.kernel_places));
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
