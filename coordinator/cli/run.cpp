// `clpool run`: one kernel, or a job file.

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/commands.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"
#include "coordinator/cli/jobs/job_line.hpp"
#include "coordinator/cli/jobs/report.hpp"
#include "coordinator/cli/jobs/verify.hpp"

namespace clpool::cli {
namespace {

struct RunLine : JobLine {
  bool dry_run = false;
  bool timed = false;
  bool verify = false;
  std::string tolerance;
};

/// Only the kernels' signatures tell how much memory a job needs, so a large one is placed a second time.
void place_by_memory(const Pool& pool, const Job& job, const JobOptions& options, const BoundJob& bound,
                     Station& station) {
  constexpr std::uint64_t worth_a_round_trip = 64U << 20U;
  auto needs = needs_of(job, options);
  needs.memory = bound.memory();
  for (const auto& buffer : bound.buffers) {
    if (buffer.input && buffer.form.bytes() >= min_cached_bytes) needs.contents.push_back(buffer.input->content());
  }
  if (needs.memory < worth_a_round_trip && needs.contents.empty()) return;
  for (const auto& device : pool.devices(needs)) {
    if (same_device(device, station.session.device())) return;
    if (Station other(pool.connect(device), job); other.has(station.signatures)) {
      station = std::move(other);
      return;
    }
  }
}

void print_dry_run(const Plan& plan) {
  const auto& job = plan.job();
  fmt::print("The job would run on {}, in {} of memory.\n", device_text(plan.session().device()),
             format_bytes(job.memory()));
  for (std::size_t slot = 0; slot < job.buffers.size(); ++slot) {
    const auto& buffer = job.buffers[slot];
    fmt::print("  {}: {}{}\n", printable(buffer.name), form_text(buffer.form),
               plan.uploads(slot) ? ", " + format_bytes(buffer.form.bytes()) + " to send" : "");
  }
  for (const auto& output : job.outputs) {
    fmt::print("  {} would be saved as {}\n", printable(job.buffers[output.buffer].name),
               printable(output.path.string()));
  }
}

void print_summary(const JobReport& report) {
  fmt::print(stderr, "Ran on {} in {:.3f} s.\n", device_text(report.workers.front().device),
             std::chrono::duration<double>(report.time).count());
  if (const auto time = report.outcome->step_time) {
    fmt::print(stderr, "The steps took {:.6f} s on the device.\n", std::chrono::duration<double>(*time).count());
  }
  if (const auto& verified = report.verified) {
    fmt::print(stderr, "Verified on {}, with a tolerance of {}: the results {}.\n", device_text(verified->device),
               verified->tolerance, verified->identical ? "are identical" : "agree");
  }
  for (const auto& output : report.job->outputs) {
    fmt::print(stderr, "Saved {}: {}\n", printable(output.path.string()),
               form_text(report.job->buffers[output.buffer].form));
  }
}

Outcome run_and_save(Plan& plan, const RunLine& line, Verifier* verifier) {
  const DeferredInterrupts deferred;
  Meter meter;
  Outputs outputs(plan.job(), line.cast);
  const auto sink = [&](std::size_t output, std::span<const std::byte> elements) {
    outputs.append(output, elements);
    if (verifier != nullptr) verifier->keep(output, elements);
  };
  auto outcome = execute(plan, plan.session().queue(), sink, {.meter = &meter, .timed = line.timed});
  if (verifier != nullptr) verifier->run(meter);
  outputs.commit();
  return outcome;
}

void run_job(const RunLine& line) {
  const auto start = Clock::now();
  end_on_interrupt();
  const auto options = line.options();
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
  auto station = open_station(pool, job, options);
  const auto bound = bind_job(job, station.signatures, [&](const std::filesystem::path& path, const Type* type) {
    return std::make_shared<const Input>(path, type, options.cast);
  });
  place_by_memory(pool, job, options, bound, station);
  Plan plan(bound, station, options.dispatch);
  std::optional<Verifier> verifier;
  if (line.verify) verifier.emplace(pool, job, bound, station, options, tolerance);

  JobReport report{
      .kernels = station.signatures, .workers = {{station.session.device()}}, .job = &bound, .dry_run = line.dry_run};
  if (line.dry_run) {
    const Outputs never_committed(bound, options.cast);
    auto never_submitted = station.session.list();
    plan.add_steps(never_submitted);
  } else {
    report.outcome = run_and_save(plan, line, verifier ? &*verifier : nullptr);
    print_warnings(*report.outcome);
    if (verifier) report.verified = {verifier->device(), verifier->tolerance(), verifier->identical()};
  }
  report.traffic = station.session.traffic();
  report.time = Clock::now() - start;
  if (line.json) {
    print_json(report);
  } else if (line.dry_run) {
    print_dry_run(plan);
  } else {
    print_summary(report);
  }
}

}  // namespace

void add_run(Command& root) {
  const auto line = std::make_shared<RunLine>();
  auto command = root.add("run", "Run a kernel, or a job file");
  line->declare(command);
  command.flag("--dry-run", line->dry_run, "Check the whole job, but move no data and run nothing")
      .flag("--timed", line->timed, "Report how long the steps took on the device")
      .flag("--verify", line->verify, "Repeat the job on a second device or the reference interpreter, and compare")
      .option("--tolerance", line->tolerance, "RELATIVE", "For --verify; by default 1e-4 for float, 1e-10 for double")
      .footer("Example:\n  clpool run saxpy --global 1000000 x=x.npy y=y.npy a=2.5 --out out=result.npy")
      .action([line] { run_job(*line); });
}

}  // namespace clpool::cli
