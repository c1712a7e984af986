// `clpool run`: one kernel, or a job file.

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/commands.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"
#include "coordinator/cli/jobs/job_line.hpp"
#include "coordinator/cli/jobs/report.hpp"
#include "coordinator/cli/jobs/scheduled.hpp"

namespace clpool::cli {
namespace {

struct RunLine : JobLine {
  bool dry_run = false;
  bool split = false;
  bool timed = false;
  bool verify = false;
  std::string tolerance;
};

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
  std::string workers;
  for (const auto& worker : report.workers) workers += (workers.empty() ? "" : ", ") + device_text(worker.device);
  fmt::print(stderr, "Ran on {} in {:.3f} s.\n", workers, std::chrono::duration<double>(report.time).count());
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

void check_without_running(const Schedule& schedule, const BoundJob& bound, const RunLine& line) {
  const Outputs never_committed(bound, line.cast);
  if (schedule.in_pieces()) {
    if (!line.json)
      fmt::print("The job would run in pieces, starting on {}, with {} of buffers.\n",
                 device_text(schedule.site().session.device()), format_bytes(bound.memory()));
    return;
  }
  const Station station(schedule.site());
  Plan plan(bound, station, line.options().dispatch);
  auto never_submitted = station.session.list();
  plan.add_steps(never_submitted);
  if (!line.json) print_dry_run(plan);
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
  JobReport report{.kernels = station.signatures, .job = &bound, .dry_run = line.dry_run};
  const auto work = work_of(job, bound, options);
  // Otherwise the second device might be checking its own pieces.
  const auto unasked = line.verify ? Splitting::only_for_room : Splitting::where_it_pays;
  Schedule schedule(pool, work, std::move(station), line.split ? Splitting::always : unasked);
  report.not_split = schedule.obstacle();
  if (!report.not_split.empty()) {
    fmt::print(stderr, "clpool: {} runs on one device, as it cannot be split: {}\n",
               schedule.in_pieces() ? "a step" : "the job", report.not_split);
  }

  std::optional<Verifier> verifier;
  ScheduledOptions scheduled{options, line.timed};
  if (line.verify)
    scheduled.verifier = [&](const Station& first) {
      return &verifier.emplace(pool, job, bound, first, options, tolerance);
    };
  if (line.dry_run) {
    if (line.verify) scheduled.verifier(Station(schedule.site()));
    check_without_running(schedule, bound, line);
    report.workers = {{schedule.site().session.device()}};
  } else {
    const auto [done, outcome] = run_scheduled(schedule, bound, scheduled);
    for (const auto& worker : done.workers) {
      report.workers.push_back({worker.device, schedule.in_pieces() ? std::optional(worker.items) : std::nullopt});
    }
    report.traffic = done.traffic;
    print_warnings(report.outcome.emplace(outcome));
    if (verifier) report.verified = {verifier->device(), verifier->tolerance(), verifier->identical()};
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
