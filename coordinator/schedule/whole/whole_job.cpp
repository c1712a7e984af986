// Moves the data of a plan: its inputs up, and its outputs down.

#include "common/base/fd.hpp"
#include "coordinator/schedule/whole/pipeline.hpp"
#include "coordinator/schedule/whole/plan.hpp"

namespace clpool {
namespace schedule {
namespace {

/// From the first start to the last end. A command that gave the device nothing to do has neither.
std::chrono::nanoseconds time_taken(std::span<const Timing> timings) {
  const auto is_timed = [](const Timing& timing) { return timing.end.count() != 0; };
  const auto first = std::ranges::find_if(timings, is_timed);
  if (first == timings.end()) return {};
  return std::find_if(timings.rbegin(), timings.rend(), is_timed)->end - first->start;
}

class Execution {
 public:
  Execution(Plan& plan, const Queue& queue, const WorkCalls& calls)
      : plan_(plan),
        work_(plan.work()),
        calls_(calls),
        pipeline_(plan.session(), queue, [this](const Future& oldest) { show(oldest); }) {}

  WholeJob::Outcome run() {
    auto list = plan_.session().list();
    if (work_.timed) list.timed();
    const auto large_inputs = add_small_inputs(list);
    first_step_ = list.size();
    plan_.add_steps(list);
    after_steps_ = list.size();
    const auto large_outputs = add_small_outputs(list);

    for (const auto slot : large_inputs) {
      pipeline_.upload(work_.buffers[slot], plan_.slot(slot).memory,
                       plan_.slot(slot).written ? Afterwards::may_change : Afterwards::unchanged,
                       [this](std::uint64_t bytes) { note_sent(bytes); });
    }
    pipeline_.submit(list, [this](const Report& report) { steps_ended(report); });
    for (const auto index : large_outputs) {
      pipeline_.download(plan_.slot(plan_.slot_of_output(index)).memory, element_size(index),
                         [this, index](auto bytes) {
                           calls_.output(index, bytes);
                           received_ += bytes.size();
                         });
    }
    pipeline_.finish();
    for (std::size_t index = 0; index < outputs(); ++index) {
      if (!plan_.slot(plan_.slot_of_output(index)).written) copy_unchanged(index);
    }
    return std::move(outcome_);
  }

 private:
  std::size_t outputs() const { return calls_.output ? work_.outputs.size() : 0; }
  std::uint64_t element_size(std::size_t output) const { return work_.buffers[work_.outputs[output]].element_size; }

  /// Returns the slots that are too large to travel with the steps.
  std::vector<std::size_t> add_small_inputs(List& list) {
    std::vector<std::size_t> large;
    auto room = block_bytes;
    for (std::size_t slot = 0; slot < work_.buffers.size(); ++slot) {
      const auto& buffer = work_.buffers[slot];
      if (!plan_.uploads(slot) || buffer.size == 0) continue;
      if (buffer.size > room || buffer.size >= min_cached_bytes) {
        large.push_back(slot);
        to_send_ += buffer.size;
      } else {
        room -= buffer.size;
        list.write(plan_.slot(slot).memory, small_inputs_.emplace_back(buffer.content(0, buffer.size)).bytes);
      }
    }
    return large;
  }

  std::vector<std::size_t> add_small_outputs(List& list) {
    std::vector<std::size_t> large;
    auto room = block_bytes;
    for (std::size_t index = 0; index < outputs(); ++index) {
      const auto& slot = plan_.slot(plan_.slot_of_output(index));
      const auto size = slot.memory.size_bytes();
      if (!slot.written || size == 0) continue;
      if (size > room) {
        large.push_back(index);
        to_receive_ += size;
      } else {
        room -= size;
        list.read(slot.memory, small_outputs_.emplace_back(index, memory_.emplace_back().take(size)).second);
      }
    }
    return large;
  }

  void note_sent(std::uint64_t bytes) {
    sent_ += bytes;
    if (sent_ < to_send_ || sent_ < block_bytes) return;
    // If little had to travel, the time went to the cache or to packing, and says nothing of the link.
    const std::uint64_t travelled = std::min(sent_, plan_.session().traffic().sent);
    if (travelled < sent_ / 4 * 3) return;
    outcome_.link_speed = static_cast<double>(travelled) / std::chrono::duration<double>(Clock::now() - start_).count();
  }

  void steps_ended(const Report& report) {
    if (!report.printed.empty() && calls_.printed) calls_.printed(report.printed);
    if (report.error) throw plan_.placed(*report.error);
    steps_have_ended_ = true;
    outcome_.warnings = report.warnings;
    if (report.timings.size() >= after_steps_)
      outcome_.device_time = time_taken(std::span(report.timings).subspan(first_step_, after_steps_ - first_step_));
    for (const auto& [index, bytes] : small_outputs_) calls_.output(index, bytes);
  }

  /// No step writes it, so the device has nothing to tell.
  void copy_unchanged(std::size_t output) {
    const auto& buffer = work_.buffers[plan_.slot_of_output(output)];
    for_each_block(0, buffer.size, element_size(output), [&](std::uint64_t offset, std::uint64_t size) {
      show(calls_.receiving, offset, buffer.size);
      if (buffer.content) {
        calls_.output(output, buffer.content(offset, size).bytes);
      } else {
        calls_.output(output, std::vector<std::byte>(size));
      }
    });
  }

  void show(const Future& oldest) const {
    if (sent_ < to_send_) return show(calls_.sending, sent_, to_send_);
    if (steps_have_ended_) return show(calls_.receiving, received_, to_receive_);
    const Progress progress = oldest.progress();
    show(calls_.progress, oldest.ready() ? progress.dispatches : progress.dispatches_done, progress.dispatches);
  }

  void show(const WorkCalls::Meter& wanted, std::uint64_t done, std::uint64_t total) const {
    if (const auto& meter = wanted ? wanted : calls_.progress) meter(done, total);
  }

  Plan& plan_;
  const Work& work_;
  const WorkCalls& calls_;
  std::uint32_t first_step_ = 0;
  std::uint32_t after_steps_ = 0;
  bool steps_have_ended_ = false;
  Deadline start_ = Clock::now();
  std::uint64_t sent_ = 0;
  std::uint64_t to_send_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t to_receive_ = 0;
  WholeJob::Outcome outcome_;
  std::vector<HostBytes> small_inputs_;
  std::vector<std::pair<std::size_t, std::span<std::byte>>> small_outputs_;
  std::vector<ScratchBytes> memory_;
  Pipeline pipeline_;  ///< Last, so that it ends its lists before their memory goes.
};

}  // namespace
}  // namespace schedule

WholeJob::WholeJob(const Work& work, const Worksite& site, std::span<const RawBuffer> loaded)
    : plan_(std::make_unique<schedule::Plan>(work, site, loaded)) {}

WholeJob::~WholeJob() = default;

void WholeJob::check() {
  auto never_submitted = plan_->session().list();
  plan_->add_steps(never_submitted);
}

bool WholeJob::sends(std::size_t buffer) const { return plan_->uploads(buffer); }

WholeJob::Outcome WholeJob::run(const Queue& queue, const WorkCalls& calls) {
  return schedule::Execution(*plan_, queue, calls).run();
}

}  // namespace clpool
