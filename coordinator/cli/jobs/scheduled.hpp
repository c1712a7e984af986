#pragma once

#include <clpool/work.hpp>

#include "coordinator/cli/jobs/verify.hpp"

namespace clpool::cli {

/// The job as the library's scheduler takes it.
Work work_of(const Job& job, const BoundJob& bound, const JobOptions& options);

struct ScheduledOptions {
  const JobOptions& job;
  bool timed = false;
  /// Makes a fresh verifier for each attempt, if the job is to be verified.
  std::function<Verifier*(const Station&)> verifier;
};

struct ScheduledOutcome {
  WorkReport report;
  Outcome outcome;
};

/// Runs the job whole or in pieces, wherever the schedule takes it, and saves its outputs.
ScheduledOutcome run_scheduled(Schedule& schedule, const BoundJob& bound, const ScheduledOptions& options);

}  // namespace clpool::cli
