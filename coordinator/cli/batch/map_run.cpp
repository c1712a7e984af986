#include "coordinator/cli/batch/map_run.hpp"

#include <algorithm>
#include <atomic>
#include <clpool/batch.hpp>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/batch/fingerprint.hpp"
#include "coordinator/cli/batch/manifest.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"
#include "coordinator/cli/jobs/meter.hpp"
#include "coordinator/cli/jobs/outputs.hpp"
#include "coordinator/cli/jobs/site.hpp"

namespace clpool::cli {
namespace {

/// The files of a batch's items, and their lines in the manifest. The library says when and where each item runs.
class MapRun {
 public:
  MapRun(const Batch& batch, const JobOptions& options, std::vector<Signature> kernels,
         const std::filesystem::path& manifest)
      : batch_(batch),
        options_(options),
        kernels_(std::move(kernels)),
        files_(batch),
        fingerprints_(kernels_, options),
        manifest_(manifest) {}

  MapResult run(const Pool& pool, Worksite first) {
    const DeferredInterrupts deferred;
    const auto report = run_batch(pool, needs_of(batch_.job(), options_), std::move(first), batch_.items().size(),
                                  {.attempt = std::bind_front(&MapRun::attempt, this),
                                   .failed = std::bind_front(&MapRun::give_up, this),
                                   .progress = std::bind_front(&MapRun::show_progress, this),
                                   .notice = std::bind_front(&MapRun::tell, this)});
    meter_.clear();
    MapResult result{done_, skipped_, failures_.size(), kernels_, {}, report.traffic};
    for (const auto& [index, error] : failures_) {
      const auto& item = batch_.items()[index];
      // An output that stays keeps its line, so the corrected command finds it up to date.
      if (result.sets_failed_aside() || !manifest_.was_done(item)) manifest_.record_failed(item, error);
      if (result.sets_failed_aside()) set_aside(item);
    }
    result.overwritten = manifest_.finish();
    for (const auto& worker : report.workers) result.workers.push_back({worker.device, worker.items});
    return result;
  }

 private:
  void attempt(std::size_t index, const Device& device, const RunJob& run) {
    check_interrupt();
    const auto& item = batch_.items()[index];
    const auto job = batch_.job_of(item);
    const auto inputs = files_.open(job);
    const auto fingerprint = fingerprints_.of(job, inputs);
    if (manifest_.is_current(item, fingerprint)) {
      ++skipped_;
      return;
    }
    const auto bound = bind(job, inputs);
    // A failure shows when the file is made.
    for (std::error_code ignored; const auto& output : item.outputs)
      std::filesystem::create_directories(output.parent_path(), ignored);
    Outputs outputs(bound, options_.cast);
    bound.blame_changed_inputs([&] {
      print_warnings(run(bound.work, {.output = std::bind_front(&Outputs::append, &outputs),
                                      .progress = [](std::uint64_t, std::uint64_t) { check_interrupt(); },
                                      .printed = show_printed}),
                     item.label);
    });
    outputs.commit();
    try {
      manifest_.record_done(item, fingerprint, OutputStamp::of(outputs.descriptors()), device.node);
    } catch (const Error& error) {
      // It is not the item that has failed, so its new outputs stay.
      throw Error(ErrorKind::cancelled, error.what());
    }
    ++done_;
  }

  /// An input of all items is decoded once, and goes to each device once.
  BoundJob bind(const Job& job, const ItemInputs& inputs) {
    std::map<const Input*, std::string> keys;
    auto bound = bind_job(job, kernels_, options_, [&](const std::filesystem::path& path, Wanted wanted) {
      const auto decode = [&] {
        return std::make_shared<const Input>(inputs.at(path).bytes, require_format(path), wanted, options_.cast);
      };
      if (!batch_.is_input_of_all(path)) return decode();
      auto key = path.native() + '\0' + (wanted.element != nullptr ? wanted.element->name : "");
      if (wanted.image != nullptr)
        key += fmt::format(" {} {}", wanted.image->type.name,
                           wanted.image->type.scalar.transform(std::to_underlying<Scalar>).value_or(0));
      const std::lock_guard lock(inputs_mutex_);
      auto& input = inputs_of_all_[key];
      if (!input) input = decode();
      keys[input.get()] = key;
      return input;
    });
    for (std::size_t i = 0; i < bound.arrays.size(); ++i)
      bound.work.buffers[i].shared_as = keys[bound.arrays[i].input.get()];
    return bound;
  }

  /// An item may fail before anything has looked at it, as when no worker is left.
  bool is_current(const Batch::Item& item) {
    try {
      const auto job = batch_.job_of(item);
      return manifest_.is_current(item, fingerprints_.of(job, files_.open(job)));
    } catch (const Error&) {
      return false;
    }
  }

  void give_up(std::size_t index, const Error& error) {
    const auto& item = batch_.items()[index];
    if (is_current(item)) {
      ++skipped_;
      return;
    }
    check_interrupt();
    tell(fmt::format("{}: {}", item.label, error.what()));
    const std::lock_guard lock(failures_mutex_);
    failures_[index] = error.what();
  }

  void show_progress(std::uint64_t done, std::uint64_t total) {
    check_interrupt();
    const std::lock_guard lock(meter_mutex_);
    meter_.show("mapping", done, total, Meter::Unit::count);
  }

  void tell(const std::string& message) {
    const std::lock_guard lock(meter_mutex_);
    meter_.tell(message);
  }

  const Batch& batch_;
  const JobOptions& options_;
  const std::vector<Signature> kernels_;
  InputFiles files_;
  const Fingerprints fingerprints_;
  Manifest manifest_;
  std::atomic<std::uint64_t> done_ = 0;
  std::atomic<std::uint64_t> skipped_ = 0;

  std::mutex failures_mutex_;
  std::map<std::size_t, std::string> failures_;  ///< The error of each item that has failed.
  std::mutex inputs_mutex_;
  std::map<std::string, std::shared_ptr<const Input>> inputs_of_all_;  ///< By path and type.
  std::mutex meter_mutex_;
  Meter meter_;
};

}  // namespace

MapResult run_items(const Batch& batch, const JobOptions& options, const std::filesystem::path& manifest) {
  const auto real_manifest = real_path(manifest);
  for (const auto& item : batch.items()) {
    if (std::ranges::count(item.outputs, real_manifest) == 0) continue;
    fail(ErrorKind::usage, "{} is an output of {}; give --manifest another name", printable(manifest.string()),
         item.label);
  }
  const auto pool = pool_for(batch.job(), options);
  auto first = open_site(pool, batch.job(), options);
  auto kernels = signatures_of(first);
  // Such a mistake is worth one message, and not one for each item.
  const auto& sample = batch.items().front();
  at_place(sample.label, [&] { check_names(batch.job_of(sample), kernels); });
  std::filesystem::create_directories(real_manifest.parent_path());
  return MapRun(batch, options, std::move(kernels), manifest).run(pool, std::move(first));
}

}  // namespace clpool::cli
