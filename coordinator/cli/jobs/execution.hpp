#pragma once

#include <functional>

#include "coordinator/cli/arrays/output.hpp"
#include "coordinator/cli/jobs/meter.hpp"
#include "coordinator/cli/jobs/plan.hpp"

namespace clpool::cli {

/// Takes the next whole elements of the job's output at that index, as the device lays them out.
using OutputSink = std::function<void(std::size_t, std::span<const std::byte>)>;

struct Outcome {
  std::vector<Warning> warnings;
  /// If timed: on the device, from the first step's start to the last one's end.
  std::optional<std::chrono::nanoseconds> step_time;
  double link_speed = 0;  ///< In bytes a second, if enough was sent to tell.
};

struct ExecutionOptions {
  Meter* meter = nullptr;
  bool timed = false;
  bool quiet = false;  ///< Drops what kernels print.
};

/// Shows what kernels wrote with printf.
void show_printed(const std::string& printed, Meter* meter);

/// Sends the inputs, runs the steps and fetches the outputs. Nothing is sent until every step has been checked, and a
/// small job is a single list.
Outcome execute(Plan& plan, const Queue& queue, const OutputSink& sink, const ExecutionOptions& options);

/// A job's output files, none of which appears until all are whole.
class Outputs {
 public:
  Outputs(const BoundJob& job, bool cast);

  void append(std::size_t output, std::span<const std::byte> elements);
  void commit();

 private:
  const BoundJob& job_;
  std::vector<std::unique_ptr<Output>> files_;
};

/// Throws if two outputs are one file.
void require_distinct_outputs(const Job& job);

}  // namespace clpool::cli
