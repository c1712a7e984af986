#include "coordinator/cli/jobs/execution.hpp"

#include <cstdio>
#include <deque>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"
#include "coordinator/cli/jobs/pipeline.hpp"

namespace clpool::cli {
namespace {

class Execution {
 public:
  Execution(Plan& plan, const Queue& queue, const OutputSink& sink, const ExecutionOptions& options)
      : plan_(plan), job_(plan.job()), sink_(sink), options_(options), pipeline_(plan.session(), queue) {}

  Outcome run() {
    auto list = plan_.session().list();
    if (options_.timed) list.timed();
    const auto large_inputs = add_small_inputs(list);
    first_step_ = list.size();
    plan_.add_steps(list);
    after_steps_ = list.size();
    const auto large_outputs = add_small_outputs(list);

    for (const auto slot : large_inputs) {
      pipeline_.upload(*job_.buffers[slot].input, plan_.slot(slot).memory,
                       plan_.slot(slot).written ? Afterwards::may_change : Afterwards::unchanged,
                       [this](std::uint64_t bytes) { note_sent(bytes); });
    }
    pipeline_.submit(
        list, [this](const Report& report) { steps_ended(report); }, [this](const Future& future) { watch(future); });
    for (const auto index : large_outputs) {
      const auto slot = plan_.slot_of(job_.outputs[index]);
      pipeline_.download(plan_.slot(slot).memory, job_.buffers[slot].form, [this, index](auto bytes) {
        sink_(index, bytes);
        show("receiving", received_ += bytes.size(), to_receive_);
      });
    }
    pipeline_.finish();
    for (std::size_t index = 0; index < job_.outputs.size(); ++index) {
      if (const auto slot = plan_.slot_of(job_.outputs[index]); !plan_.slot(slot).written) copy_unchanged(index, slot);
    }
    return std::move(outcome_);
  }

 private:
  /// Returns the slots that are too large to travel with the steps.
  std::vector<std::size_t> add_small_inputs(List& list) {
    std::vector<std::size_t> large;
    auto room = block_bytes;
    for (std::size_t slot = 0; slot < job_.buffers.size(); ++slot) {
      const auto& buffer = job_.buffers[slot];
      const auto size = buffer.form.bytes();
      if (!plan_.uploads(slot) || size == 0) continue;
      if (size > room || size >= min_cached_bytes) {
        large.push_back(slot);
        to_send_ += size;
      } else {
        room -= size;
        list.write(plan_.slot(slot).memory, buffer.input->read(0, buffer.form.count(), memory_.emplace_back()));
      }
    }
    return large;
  }

  std::vector<std::size_t> add_small_outputs(List& list) {
    std::vector<std::size_t> large;
    auto room = block_bytes;
    for (std::size_t index = 0; index < job_.outputs.size(); ++index) {
      const auto& slot = plan_.slot(plan_.slot_of(job_.outputs[index]));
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
    show("sending", sent_ += bytes, to_send_);
    // What came from the worker's cache says nothing of the link.
    if (sent_ < to_send_ || sent_ < block_bytes || plan_.session().traffic().sent < sent_) return;
    outcome_.link_speed = static_cast<double>(sent_) / std::chrono::duration<double>(Clock::now() - start_).count();
  }

  void steps_ended(const Report& report) {
    if (!report.printed.empty() && !options_.quiet) show_printed(report.printed, options_.meter);
    if (report.error) throw plan_.placed(*report.error);
    outcome_.warnings = report.warnings;
    if (report.timings.size() >= after_steps_) {
      outcome_.step_time = report.timings[after_steps_ - 1].end - report.timings[first_step_].start;
    }
    for (const auto& [index, bytes] : small_outputs_) sink_(index, bytes);
  }

  /// No step writes it, so the device has nothing to tell.
  void copy_unchanged(std::size_t output, std::size_t slot) {
    const auto& buffer = job_.buffers[slot];
    Scratch scratch;
    for_each_block(buffer.form, [&](std::uint64_t first, std::uint64_t count) {
      check_interrupt();
      if (buffer.input) {
        sink_(output, buffer.input->read(first, count, scratch));
        buffer.input->release(first, count);
      } else {
        sink_(output, std::vector<std::byte>(count * buffer.form.element.size));
      }
    });
  }

  void watch(const Future& future) const {
    const auto progress = future.progress();
    show("running", progress.dispatches_done, progress.dispatches, Meter::Unit::count);
  }

  void show(std::string_view activity, std::uint64_t done, std::uint64_t total,
            Meter::Unit unit = Meter::Unit::bytes) const {
    if (options_.meter != nullptr) options_.meter->show(activity, done, total, unit);
  }

  Plan& plan_;
  const BoundJob& job_;
  const OutputSink& sink_;
  ExecutionOptions options_;
  std::uint32_t first_step_ = 0;
  std::uint32_t after_steps_ = 0;
  Deadline start_ = Clock::now();
  std::uint64_t sent_ = 0;
  std::uint64_t to_send_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t to_receive_ = 0;
  Outcome outcome_;
  std::vector<std::pair<std::size_t, std::span<std::byte>>> small_outputs_;
  std::deque<Scratch> memory_;
  Pipeline pipeline_;  ///< Last, so that it ends its lists before their memory goes.
};

}  // namespace

void show_printed(const std::string& printed, Meter* meter) {
  if (meter != nullptr) meter->clear();
  const auto text = printable_lines(printed);
  std::fputs((text.ends_with('\n') ? text : text + '\n').c_str(), stderr);
}

Outcome execute(Plan& plan, const Queue& queue, const OutputSink& sink, const ExecutionOptions& options) {
  return Execution(plan, queue, sink, options).run();
}

Outputs::Outputs(const BoundJob& job, bool cast) : job_(job) {
  for (const auto& output : job.outputs) {
    at_place(output.place,
             [&] { files_.push_back(std::make_unique<Output>(output.path, job.buffers[output.buffer].form, cast)); });
  }
}

void Outputs::append(std::size_t output, std::span<const std::byte> elements) {
  at_place(job_.outputs[output].place, [&] { files_[output]->append(elements); });
}

void Outputs::commit() {
  for (std::size_t i = 0; i < files_.size(); ++i) at_place(job_.outputs[i].place, [&] { files_[i]->finish(); });
  check_interrupt();
  for (const auto& file : files_) file->commit();
}

void require_distinct_outputs(const Job& job) {
  std::map<std::filesystem::path, const Job::Output*> by_file;
  for (const auto& output : job.outputs) {
    const auto [other, is_new] = by_file.emplace(real_path(output.path), &output);
    if (is_new) continue;
    const auto& first = other->second->name;
    at_place(output.place, [&] {
      fail(ErrorKind::bad_argument, R"(outputs "{}" and "{}" are both {})", printable(first), printable(output.name),
           printable(output.path.string()));
    });
  }
}

}  // namespace clpool::cli
