#pragma once

#include "coordinator/cli/command.hpp"
#include "coordinator/cli/jobs/job.hpp"
#include "coordinator/cli/source_flags.hpp"

namespace clpool::cli {

/// The grid, arguments and outputs on a command line. They complete a kernel, or override what a job file says.
struct JobSettings {
  std::string global;
  std::string local;
  std::string offset;
  std::vector<Job::Named> arguments;
  std::vector<Job::Named> outputs;

  void apply_to(Job& job) const;
};

/// The part of the command line that `run` and `map` share, as it was typed.
struct JobLine {
  std::string target;
  std::vector<std::string> arguments;
  std::vector<std::string> outputs;
  SourceFlags source_flags;
  std::string global;
  std::string local;
  std::string offset;
  std::string on;
  std::string timeout;
  std::string oob;
  std::string floats;
  std::string f64;
  std::string trace;
  bool cast = false;
  bool publish = false;
  bool json = false;

  void declare(Command& command);

  JobOptions options() const;
  JobSettings settings() const;
  /// The job file, or a step of the one kernel. `settings()` is still to be applied.
  Job load() const;
};

/// "NAME=VALUE". `form` shows the user what is expected.
Job::Named split_assignment(const std::string& word, std::string_view form);
/// A finite number, 0 or more.
double parse_amount(const std::string& text, std::string_view option);

}  // namespace clpool::cli
