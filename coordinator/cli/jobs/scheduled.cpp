#include "coordinator/cli/jobs/scheduled.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"

namespace clpool::cli {
namespace {

/// Elements of an input, for as long as they are on their way.
struct InputLoan {
  InputLoan(std::shared_ptr<const Input> from, std::uint64_t offset, std::uint64_t size)
      : input(std::move(from)),
        first(offset / element()),
        count((offset + size + element() - 1) / element() - first),
        bytes(input->read(first, count, scratch).subspan(offset % element(), size)) {}
  InputLoan(const InputLoan&) = delete;
  InputLoan& operator=(const InputLoan&) = delete;
  ~InputLoan() {
    constexpr std::uint64_t worth_a_system_call = 1U << 20U;
    if (bytes.size() >= worth_a_system_call) input->release(first, count);
  }

  std::uint64_t element() const { return input->form().element.size; }

  std::shared_ptr<const Input> input;
  std::uint64_t first;
  std::uint64_t count;
  Scratch scratch;
  std::span<const std::byte> bytes;
};

class ScheduledRun {
 public:
  ScheduledRun(const BoundJob& bound, const ScheduledOptions& options) : bound_(bound), options_(options) {}

  ScheduledOutcome run(Schedule& schedule) {
    const bool in_pieces = schedule.in_pieces();
    if (in_pieces) start_afresh(Station(schedule.site()));
    auto report = schedule.run({.output = sink_,
                                .run_whole = [this](const Worksite& site) { return run_whole(Station(site)); },
                                .progress =
                                    [this](std::uint64_t done, std::uint64_t total) {
                                      check_interrupt();
                                      meter_.show("running", done, total, Meter::Unit::count);
                                    },
                                .printed = [this](const std::string& text) { show_printed(text, &meter_); },
                                .notice =
                                    [this](const std::string& text) {
                                      meter_.clear();
                                      fmt::print(stderr, "clpool: {}\n", printable_lines(text));
                                    }});
    if (in_pieces) outcome_.warnings = report.warnings;
    for (const auto& worker : report.workers) {
      if (in_pieces && options_.timed)
        outcome_.step_time = std::max(outcome_.step_time, std::optional(worker.device_time));
    }
    if (verifier_ != nullptr) verifier_->run(meter_);
    outputs_->commit();
    return {std::move(report), std::move(outcome_)};
  }

 private:
  /// A lost worker may have delivered a part of the outputs.
  void start_afresh(const Station& station) {
    if (options_.verifier) verifier_ = options_.verifier(station);
    outputs_.emplace(bound_, options_.job.cast);
  }

  double run_whole(const Station& station) {
    Plan plan(bound_, station, options_.job.dispatch);
    start_afresh(station);
    outcome_ = execute(plan, station.session.queue(), sink_, {.meter = &meter_, .timed = options_.timed});
    return outcome_.link_speed;
  }

  const DeferredInterrupts deferred_;
  const BoundJob& bound_;
  const ScheduledOptions& options_;
  Meter meter_;
  std::optional<Outputs> outputs_;
  Verifier* verifier_ = nullptr;
  Outcome outcome_;
  OutputSink sink_ = [this](std::size_t output, std::span<const std::byte> elements) {
    outputs_->append(output, elements);
    if (verifier_ != nullptr) verifier_->keep(output, elements);
  };
};

}  // namespace

Work work_of(const Job& job, const BoundJob& bound, const JobOptions& options) {
  Work work{.needs = needs_of(job, options), .options = options.dispatch, .steps = bound.steps};
  for (const auto& buffer : bound.buffers) {
    work.buffers.push_back({buffer.name, buffer.form.bytes(), std::max<std::uint64_t>(buffer.form.element.size, 1)});
    if (!buffer.input) continue;
    work.buffers.back().content = [input = buffer.input](std::uint64_t offset, std::uint64_t size) {
      const auto loan = std::make_shared<InputLoan>(input, offset, size);
      return HostBytes{loan->bytes, loan};
    };
  }
  for (const auto& output : bound.outputs) work.outputs.push_back(output.buffer);
  return work;
}

ScheduledOutcome run_scheduled(Schedule& schedule, const BoundJob& bound, const ScheduledOptions& options) {
  return ScheduledRun(bound, options).run(schedule);
}

}  // namespace clpool::cli
