// `clpool run`: one kernel, or a job file.

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/commands.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"
#include "coordinator/cli/jobs/job_line.hpp"
#include "coordinator/cli/jobs/outputs.hpp"
#include "coordinator/cli/jobs/report.hpp"
#include "coordinator/cli/jobs/site.hpp"
#include "coordinator/cli/jobs/verify.hpp"
#include "coordinator/cli/trace/traced.hpp"

namespace clpool::cli {
namespace {

struct RunLine : JobLine {
  bool dry_run = false;
  bool split = false;
  bool timed = false;
  bool verify = false;
  std::string tolerance;
};

void print_dry_run(const BoundJob& job, const WholeJob& whole, const Device& device) {
  fmt::print("The job would run on {}, in {} of memory.\n", device_text(device), format_bytes(job.memory()));
  for (std::size_t i = 0; i < job.arrays.size(); ++i) {
    const auto& buffer = job.work.buffers[i];
    fmt::print("  {}: {}{}\n", printable(buffer.name), form_text(job.arrays[i].form),
               whole.sends(i) ? ", " + format_bytes(buffer.size) + " to send" : "");
  }
  for (const auto& output : job.outputs) {
    fmt::print("  {} would be saved as {}\n", printable(output.name), printable(output.path.string()));
  }
}

void print_summary(const JobReport& report) {
  std::string workers;
  for (const auto& worker : report.workers) workers += (workers.empty() ? "" : ", ") + device_text(worker.device);
  fmt::print(stderr, "Ran on {} in {:.3f} s.\n", workers, std::chrono::duration<double>(report.time).count());
  if (const auto time = report.device_time) {
    fmt::print(stderr, "The steps took {:.6f} s on the device.\n", std::chrono::duration<double>(*time).count());
  }
  if (const auto& verified = report.verified) {
    fmt::print(stderr, "Verified on {}, with a tolerance of {}: the results {}.\n", device_text(verified->device),
               verified->tolerance, verified->identical ? "are identical" : "agree");
  }
  for (const auto& output : report.job->outputs) {
    fmt::print(stderr, "Saved {}: {}\n", printable(output.path.string()), form_text(output.form));
  }
}

/// Makes a verifier for a job that starts there, or nothing without --verify.
using MakeVerifier = std::function<std::unique_ptr<Verifier>(const Worksite&)>;

void check_without_running(const Schedule& schedule, const BoundJob& bound, const RunLine& line, JobReport& report) {
  const Outputs never_committed(bound, line.cast);
  const Device& device = schedule.site().session.device();
  report.workers = {{device}};
  if (!schedule.in_pieces()) {
    WholeJob whole(bound.work, schedule.site());
    whole.check();
    if (!line.json) print_dry_run(bound, whole, device);
  } else if (!line.json) {
    fmt::print("The job would run in pieces, starting on {}, with {} of buffers.\n", device_text(device),
               format_bytes(bound.memory()));
  }
}

void run_and_save(Schedule& schedule, const BoundJob& bound, const RunLine& line, const MakeVerifier& make_verifier,
                  JobReport& report) {
  const DeferredInterrupts deferred;
  Meter meter;
  std::unique_ptr<Verifier> verifier;
  std::optional<Outputs> outputs;
  auto calls = meter.calls();
  calls.starting = [&](const Worksite& site) {
    verifier.reset();
    verifier = make_verifier(site);
    outputs.emplace(bound, line.cast);
  };
  calls.output = [&](std::size_t output, std::span<const std::byte> elements) {
    outputs->append(output, elements);
    if (verifier) verifier->keep(output, elements);
  };
  const auto done = schedule.run(calls);
  if (verifier) {
    verifier->run(meter);
    report.verified = {verifier->device(), verifier->tolerance(), verifier->identical()};
  }
  outputs->commit();

  for (const auto& worker : done.workers) {
    report.workers.push_back({worker.device, schedule.in_pieces() ? std::optional(worker.items) : std::nullopt});
    if (line.timed) report.device_time = std::max(report.device_time, std::optional(worker.device_time));
  }
  report.traffic = done.traffic;
  report.warnings = done.warnings;
}

void run_job(const RunLine& line) {
  continue_traced(line.trace);
  const auto start = Clock::now();
  end_on_interrupt();
  auto options = line.options();
  options.timed = line.timed;
  const auto settings = line.settings();
  if (!line.tolerance.empty() && !line.verify) fail(ErrorKind::usage, "--tolerance is for --verify");
  if (line.dry_run && line.publish) fail(ErrorKind::usage, "--dry-run changes nothing, so it cannot --publish");
  const auto tolerance =
      line.tolerance.empty() ? std::nullopt : std::optional(parse_amount(line.tolerance, "--tolerance"));
  auto job = line.load();
  settings.apply_to(job);
  require_distinct_outputs(job);
  if (line.verify && job.outputs.empty()) fail(ErrorKind::usage, "--verify compares outputs, and the job has none");

  const auto pool = pool_for(job, options);
  auto site = open_site(pool, job, options);
  JobReport report{.kernels = signatures_of(site), .dry_run = line.dry_run};
  const auto bound = bind_job(job, report.kernels, options);
  report.job = &bound;
  // Otherwise the second device might be checking its own pieces.
  const auto unasked = line.verify ? Splitting::only_for_room : Splitting::where_it_pays;
  Schedule schedule(pool, bound.work, std::move(site), line.split ? Splitting::always : unasked);
  report.not_split = schedule.obstacle();
  if (!report.not_split.empty()) {
    fmt::print(stderr, "clpool: {} runs on one device, as it cannot be split: {}\n",
               schedule.in_pieces() ? "a step" : "the job", report.not_split);
  }

  const auto make_verifier = [&](const Worksite& first) {
    return line.verify ? std::make_unique<Verifier>(pool, job, bound, first, tolerance) : nullptr;
  };
  if (line.dry_run) {
    make_verifier(schedule.site());
    check_without_running(schedule, bound, line, report);
  } else {
    bound.blame_changed_inputs([&] { run_and_save(schedule, bound, line, make_verifier, report); });
    print_warnings(*report.warnings);
  }
  report.time = Clock::now() - start;
  if (line.json) {
    print_json(report);
  } else if (!line.dry_run) {
    print_summary(report);
  }
}

}  // namespace

void add_run(Command& root) {
  const auto line = std::make_shared<RunLine>();
  auto command = root.add("run", "Run a kernel, or a job file");
  line->declare(command);
  command.flag("--dry-run", line->dry_run, "Check the whole job, but move no data and run nothing")
      .flag("--split", line->split, "Use every device that fits, and not only as many as pay")
      .flag("--timed", line->timed, "Report how long the steps took on the device")
      .flag("--verify", line->verify, "Repeat the job on a second device or the reference interpreter, and compare")
      .option("--tolerance", line->tolerance, "RELATIVE", "For --verify; by default 1e-4 for float, 1e-10 for double")
      .footer("Example:\n  clpool run saxpy --global 1000000 x=x.npy y=y.npy a=2.5 --out out=result.npy")
      .action([line] { run_job(*line); });
}

}  // namespace clpool::cli
