#include "coordinator/cli/jobs/job_line.hpp"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/jobs/job_file.hpp"
#include "coordinator/cli/jobs/words.hpp"
#include "coordinator/cli/trace/traced.hpp"

namespace clpool::cli {
namespace {

bool is_job_file(const std::filesystem::path& target) { return ::strcasecmp(target.extension().c_str(), ".toml") == 0; }

Sizes grid_option(const std::string& text, std::string_view option) {
  if (text.empty()) return {};
  const auto sizes = parse_sizes(text, ',');
  if (!sizes || sizes->size() > 3) {
    fail(ErrorKind::usage, "{} takes one to three whole numbers, as in 1024,768, and not \"{}\"", option,
         printable(text));
  }
  return Sizes(*sizes);
}

/// True for the second of the two words.
bool choice(const std::string& given, std::string_view option, std::string_view usual, std::string_view other) {
  if (!given.empty() && given != usual && given != other) {
    fail(ErrorKind::usage, "{} is {} or {}, and not \"{}\"", option, usual, other, printable(given));
  }
  return given == other;
}

void apply_to_kernel(const JobSettings& settings, Job& job) {
  auto& launch = std::get<Job::Launch>(job.steps.front().actions.front().what);
  if (settings.global.empty()) fail(ErrorKind::usage, "--global is required: the grid, as X[,Y[,Z]]");
  if (settings.global.starts_with('@')) {
    launch.grid_from = settings.global.substr(1);
  } else {
    launch.grid.global = grid_option(settings.global, "--global");
  }
  launch.grid.local = grid_option(settings.local, "--local");
  launch.grid.offset = grid_option(settings.offset, "--offset");

  for (auto argument : settings.arguments) {
    if (is_buffer_content(argument.text)) {
      job.buffers.push_back(parse_buffer(argument, {}));
      argument.text = argument.name;
    }
    launch.arguments.push_back(std::move(argument));
  }
  for (const auto& output : settings.outputs) {
    if (std::ranges::count(launch.arguments, output.name, &Job::Named::name) == 0) {
      launch.arguments.push_back({output.name, output.name});
    }
  }
}

/// After `y=x`, the output `y` is the buffer `x`.
std::string buffer_to_save(const std::string& output, const JobSettings& settings, const Job& job) {
  const auto argument = std::ranges::find(settings.arguments, output, &Job::Named::name);
  const bool is_alias = !job.from_file && argument != settings.arguments.end() &&
                        std::ranges::count(job.buffers, argument->text, &Job::Buffer::name) > 0;
  return is_alias ? argument->text : output;
}

void override_in_file(const Job::Named& given, Job& job) {
  const auto buffer = std::ranges::find(job.buffers, given.name, &Job::Buffer::name);
  if (buffer != job.buffers.end()) {
    *buffer = parse_buffer(given, {});
    return;
  }
  auto known = names_of(job.buffers);
  for (auto& step : job.steps) {
    for (auto& action : step.actions) {
      auto* const launch = std::get_if<Job::Launch>(&action.what);
      if (launch == nullptr) continue;
      for (auto& argument : launch->arguments) {
        known.push_back(argument.name);
        if (argument.name == given.name) argument.text = given.text;
      }
    }
  }
  if (!given.optional && std::ranges::count(known, given.name) == 0) {
    fail(ErrorKind::bad_argument, "the job has no buffer or argument \"{}\"{}", printable(given.name),
         suggestion(given.name, known));
  }
}

}  // namespace

void JobSettings::apply_to(Job& job) const {
  std::set<std::string_view> seen;
  for (const auto& argument : arguments) {
    if (!seen.insert(argument.name).second) {
      fail(ErrorKind::usage, "argument \"{}\" is given twice", printable(argument.name));
    }
  }
  if (!job.from_file) {
    apply_to_kernel(*this, job);
  } else if (!global.empty() || !local.empty() || !offset.empty()) {
    fail(ErrorKind::usage, "a job file's steps have their own grids, so it takes no --global, --local or --offset");
  } else {
    for (const auto& argument : arguments) override_in_file(argument, job);
  }
  for (const auto& output : outputs) {
    std::erase_if(job.outputs, [&](const Job::Output& old) { return old.name == output.name; });
  }
  for (const auto& output : outputs) job.outputs.push_back({buffer_to_save(output.name, *this, job), output.text});
}

void JobLine::declare(Command& command) {
  command.required("kernel", target, "KERNEL", "An allowed kernel's name, FILE.cl[:NAME], or JOB.toml")
      .repeated("arguments", arguments, "NAME=VALUE",
                "2.5, 1,2,3,4, a .npy, .png or .bin file, zeros:512x256, local:256 or linear,clamp")
      .option("--global", global, "X[,Y[,Z]]", "The grid, in OpenCL's order; @NAME takes that buffer's shape")
      .option("--local", local, "X[,Y[,Z]]", "The size of a group; by default the worker chooses")
      .option("--offset", offset, "X[,Y[,Z]]", "The first global id")
      .repeated("--out", outputs, "NAME=FILE", "Save that buffer afterwards")
      .flag("--cast", cast, "Permit conversions that change values")
      .option("--on", on, "NODE[:DEVICE]", "Use that node; \"local\" is this machine, with no pool")
      .option("--timeout", timeout, "SECONDS", "The deadline of each dispatch; 600 by default")
      .option("--oob", oob, "fail|zero", "What an out-of-bounds access does; fail by default")
      .option("--float", floats, "native|strict", "strict gives the same bits on every device")
      .option("--f64", f64, "native|emulate", "emulate computes doubles with integers, on any device")
      .flag("--publish", publish, "As an author, publish the job's kernel files first")
      .flag("--json", json, "Print a report on stdout");
  declare_trace(command, trace);
  source_flags.declare(command);
}

JobOptions JobLine::options() const {
  JobOptions result{.on = on, .cast = cast, .publish = publish};
  if (choice(oob, "--oob", "fail", "zero")) result.dispatch.out_of_bounds = OutOfBounds::zero;
  result.dispatch.strict_floats = choice(floats, "--float", "native", "strict");
  if (!timeout.empty()) {
    constexpr double most_seconds = 30 * 86400;
    const auto seconds = parse_amount(timeout, "--timeout");
    if (seconds == 0 || seconds > most_seconds) {
      fail(ErrorKind::usage, "--timeout must be more than 0 seconds, and at most {}", most_seconds);
    }
    result.dispatch.timeout = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
  }
  return result;
}

JobSettings JobLine::settings() const {
  JobSettings result{global, local, offset};
  for (const auto& word : arguments) result.arguments.push_back(split_assignment(word, "an argument is NAME=VALUE"));
  for (const auto& word : outputs) result.outputs.push_back(split_assignment(word, "--out takes NAME=FILE"));
  return result;
}

Job JobLine::load() const {
  const auto compiler_options = source_flags.words();
  Job job;
  if (is_job_file(target)) {
    job = read_job_file(target, compiler_options);
  } else {
    job.kernels = {parse_kernel(target, {}, compiler_options)};
    job.kernel_places = {""};
    job.steps.emplace_back().actions.push_back({Job::Launch{}});
  }
  if (!f64.empty()) job.f64 = parse_f64(f64, "--f64");
  return job;
}

Job::Named split_assignment(const std::string& word, std::string_view form) {
  const auto equals = word.find('=');
  if (equals == 0 || equals == std::string::npos) fail(ErrorKind::usage, "{}, and not \"{}\"", form, printable(word));
  return {word.substr(0, equals), word.substr(equals + 1)};
}

double parse_amount(const std::string& text, std::string_view option) {
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(amount) || amount < 0) {
    fail(ErrorKind::usage, "{} takes a positive number, and not \"{}\"", option, printable(text));
  }
  return amount;
}

}  // namespace clpool::cli
