#pragma once

#include "coordinator/cli/batch/items.hpp"
#include "coordinator/cli/jobs/report.hpp"

namespace clpool::cli {

struct MapResult {
  std::uint64_t done = 0;
  std::uint64_t skipped = 0;  ///< Their outputs were current.
  std::uint64_t failed = 0;
  std::vector<Signature> kernels;
  std::vector<JobReport::Worker> workers;
  Traffic traffic;
  std::uint64_t overwritten = 0;  ///< Of those done or skipped, by another batch that ran meanwhile.

  /// If every item fails, the mistake is probably the command's, and the old outputs are left alone.
  bool sets_failed_aside() const { return done + skipped > 0; }
};

/// Runs the items whose outputs are not current, on every device that fits. A failed item is reported on stderr, and
/// stops no other.
MapResult run_items(const Batch& batch, const JobOptions& options, const std::filesystem::path& manifest);

}  // namespace clpool::cli
