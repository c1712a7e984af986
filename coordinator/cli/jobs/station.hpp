#pragma once

#include <clpool/work.hpp>

#include "coordinator/cli/jobs/job.hpp"

namespace clpool::cli {

/// The pool that `on` means: this node's, or a private one for "local" and on a node that has joined none. With
/// --publish, its workers have the job's sources by the time that this returns.
Pool pool_for(const Job& job, const JobOptions& options);
Needs needs_of(const Job& job, const JobOptions& options);
std::vector<Source> sources_of(const Job& job);

/// Such as "big (NVIDIA H100)".
std::string device_text(const Device& device);
bool same_device(const Device& a, const Device& b);

/// A session that has a job's kernels built.
struct Station : Worksite {
  explicit Station(Worksite site);
  Station(Session connected, const Job& job);

  /// True if it runs the very code that has these signatures.
  bool has(std::span<const Signature> others) const;

  std::vector<Signature> signatures;
};

/// On the best device that fits.
Station open_station(const Pool& pool, const Job& job, const JobOptions& options);

}  // namespace clpool::cli
