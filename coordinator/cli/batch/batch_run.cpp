#include "coordinator/cli/batch/batch_run.hpp"

#include <algorithm>
#include <deque>
#include <list>
#include <thread>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/batch/fingerprint.hpp"
#include "coordinator/cli/batch/manifest.hpp"
#include "coordinator/cli/batch/post.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"

namespace clpool::cli {
namespace {

/// The first round runs everything. The second gives each item that was let down a device to itself, so that one item's
/// crash or deadline harms no other twice. The last does that on the best device alone.
constexpr int batch_rounds = 3;

bool is_one_of(ErrorKind kind, std::initializer_list<ErrorKind> kinds) { return std::ranges::count(kinds, kind) != 0; }

bool ends_session(ErrorKind kind) {
  using enum ErrorKind;
  return is_one_of(kind, {lost, unreachable, protocol, device, timeout, denied, not_allowed});
}

/// The device or its worker may be to blame, rather than the item.
bool may_go_better(ErrorKind kind) {
  using enum ErrorKind;
  return (ends_session(kind) && kind != timeout) || is_one_of(kind, {out_of_memory, unsupported, bad_group, poisoned});
}

class BatchRun {
 public:
  BatchRun(const Batch& batch, const JobOptions& options, Pool pool, Station first,
           const std::filesystem::path& manifest)
      : batch_(batch),
        options_(options),
        pool_(std::move(pool)),
        fingerprints_(first.signatures, options),
        manifest_(manifest),
        result_{.kernels = first.signatures},
        first_(std::move(first)) {
    for (const auto& item : batch.items()) waiting_.push_back({&item});
  }

  BatchResult run() {
    const DeferredInterrupts deferred;
    for (round_ = 0; round_ < batch_rounds && !waiting_.empty() && !stopped(); ++round_) run_round();
    if (fatal_) throw Error(*fatal_);
    if (!interrupted()) {
      for (const auto& task : waiting_) give_up(task, task.error.empty() ? no_device_ : task.error);
    }
    manifest_.compact();
    meter_.clear();
    return result_;
  }

 private:
  struct Task {
    const Batch::Item* item = nullptr;
    std::string error;  ///< Of its last attempt.
  };

  /// What one thread keeps from item to item. Its own queue keeps its failures from the others.
  struct Seat {
    std::shared_ptr<SharedStation> shared;
    std::optional<Queue> queue;
  };

  bool stopped() const { return interrupted() || aborted_; }

  void run_round() {
    constexpr std::chrono::seconds time_between_searches{3};
    std::list<Post> posts;
    std::vector<std::jthread> threads;
    staff_new_devices(posts, threads);
    auto searched = Clock::now();
    std::unique_lock lock(mutex_);
    while (!all_left_.wait_for(lock, std::chrono::milliseconds(100), [&] { return working_ == 0; })) {
      meter_.show("mapping", result_.done + result_.skipped + result_.failed, batch_.items().size(),
                  Meter::Unit::count);
      if (waiting_.empty() || stopped() || Clock::now() - searched < time_between_searches) continue;
      lock.unlock();
      staff_new_devices(posts, threads);
      searched = Clock::now();
      lock.lock();
    }
    lock.unlock();
    threads.clear();
    for (const auto& post : posts) {
      result_.traffic.sent += post.traffic().sent;
      result_.traffic.received += post.traffic().received;
    }
    waiting_.insert(waiting_.end(), put_off_.begin(), put_off_.end());
    put_off_.clear();
  }

  void staff_new_devices(std::list<Post>& posts, std::vector<std::jthread>& threads) {
    std::vector<Device> devices;
    try {
      devices = pool_.devices(needs_of(batch_.job(), options_));
    } catch (const Error& error) {
      const std::lock_guard lock(mutex_);
      no_device_ = error.what();
    }
    if (round_ == batch_rounds - 1 && !devices.empty()) devices.resize(1);
    for (const auto& device : devices) {
      if (std::ranges::any_of(
              posts, [&](const Post& post) { return same_device(post.device(), device) && !post.is_closed(); }))
        continue;
      auto& post = posts.emplace_back(device, [this](const Device& wanted) { return connect(wanted); });
      const std::lock_guard lock(mutex_);
      for (std::size_t rank = 0; rank < std::min(Post::max_depth, waiting_.size()); ++rank, ++working_) {
        threads.emplace_back([this, &post, rank] { work(post, rank); });
      }
    }
  }

  Station connect(const Device& device) {
    if (const std::lock_guard lock(mutex_); first_ && same_device(first_->session.device(), device)) {
      return *std::exchange(first_, {});
    }
    Station station(pool_.connect(device), batch_.job());
    if (!station.has(result_.kernels)) fail(ErrorKind::not_allowed, "it now has another version of a kernel");
    return station;
  }

  void work(Post& post, std::size_t rank) {
    try {
      Seat seat;
      while (post.await_turn(rank) && take_seat(post, seat)) {
        auto task = next_task();
        if (!task) break;
        const auto start = Clock::now();
        attempt(*task, post, seat);
        post.adapt(Clock::now() - start);
      }
    } catch (const std::exception& error) {
      const std::lock_guard lock(mutex_);
      fatal_.emplace(ErrorKind::io, error.what());
      aborted_ = true;
    }
    post.close();
    const std::lock_guard lock(mutex_);
    if (--working_ == 0) all_left_.notify_all();
  }

  bool take_seat(Post& post, Seat& seat) {
    try {
      const auto shared = post.station();
      if (shared && shared != seat.shared) seat = {shared, shared->station().session.new_queue()};
      return shared != nullptr;
    } catch (const Error& error) {
      const std::lock_guard lock(mutex_);
      no_device_ = error.what();
      meter_.clear();
      fmt::print(stderr, "clpool: going on without {}: {}\n", device_text(post.device()),
                 printable_lines(error.what()));
      return false;
    }
  }

  std::optional<Task> next_task() {
    const std::lock_guard lock(mutex_);
    if (waiting_.empty() || stopped()) return {};
    auto task = std::move(waiting_.front());
    waiting_.pop_front();
    return task;
  }

  void attempt(Task& task, Post& post, Seat& seat) {
    std::string fingerprint;
    try {
      const auto job = batch_.job_of(*task.item);
      fingerprint = fingerprints_.of(job);
      if (manifest_.is_current(*task.item, fingerprint)) {
        const std::lock_guard lock(mutex_);
        ++result_.skipped;
        return;
      }
      run_item(task, job, post, seat);
    } catch (const Error& error) {
      if (interrupted()) return;
      if (!ends_session(error.kind())) seat.queue->acknowledge();
      if (!may_go_better(error.kind())) {
        give_up(task, error.what());
        return;
      }
      const std::lock_guard lock(mutex_);
      put_off_.push_back({task.item, error.what()});
      return;
    }
    manifest_.record_done(*task.item, fingerprint, post.device().node);
    count_done(post.device());
  }

  void run_item(const Task& task, const Job& job, Post& post, Seat& seat) {
    std::vector<const Input*> of_all;
    const auto bound = bind_job(job, result_.kernels, [&](const std::filesystem::path& path, const Type* type) {
      if (!batch_.is_input_of_all(path)) return std::make_shared<const Input>(path, type, options_.cast);
      auto input = input_of_all(path, type);
      of_all.push_back(input.get());
      return input;
    });
    const auto stays = [&](const BoundJob::Buffer& buffer) {
      return !buffer.may_change && std::ranges::count(of_all, buffer.input.get()) != 0;
    };
    std::uint64_t own_bytes = 0;
    for (const auto& buffer : bound.buffers) own_bytes += stays(buffer) ? 0 : buffer.form.bytes();
    for (const auto& output : task.item->outputs) make_folder(output.parent_path());
    Outputs outputs(bound, options_.cast);

    const Post::Share share(post, own_bytes, !task.error.empty());
    // The session may have ended while this item waited for its share.
    if (!take_seat(post, seat)) fail(ErrorKind::lost, "{} is gone", device_text(post.device()));
    try {
      Plan plan(bound, seat.shared->station(), options_.dispatch, [&](const BoundJob::Buffer& buffer) {
        return stays(buffer) ? seat.shared->resident(buffer, *seat.queue, residents_) : RawBuffer();
      });
      print_warnings(
          execute(plan, *seat.queue, [&](std::size_t output, auto elements) { outputs.append(output, elements); }, {}),
          task.item->label);
    } catch (const Error& error) {
      if (ends_session(error.kind())) post.drop(seat.shared);
      throw;
    }
    outputs.commit();
  }

  static void make_folder(const std::filesystem::path& folder) {
    // A failure shows when the file is made.
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
  }

  std::shared_ptr<const Input> input_of_all(const std::filesystem::path& path, const Type* type) {
    const std::lock_guard lock(inputs_mutex_);
    auto& input = inputs_[{path, type != nullptr ? type->name : ""}];
    if (!input) input = std::make_shared<const Input>(path, type, options_.cast);
    return input;
  }

  void count_done(const Device& device) {
    const std::lock_guard lock(mutex_);
    ++result_.done;
    auto worker =
        std::ranges::find_if(result_.workers, [&](const auto& one) { return same_device(one.device, device); });
    if (worker == result_.workers.end()) worker = result_.workers.insert(worker, {device, 0});
    ++*worker->items;
  }

  void give_up(const Task& task, const std::string& error) {
    manifest_.record_failed(*task.item, error);
    const std::lock_guard lock(mutex_);
    ++result_.failed;
    meter_.clear();
    fmt::print(stderr, "clpool: {}: {}\n", task.item->label, printable_lines(error));
  }

  const Batch& batch_;
  const JobOptions& options_;
  Pool pool_;
  Fingerprints fingerprints_;
  Manifest manifest_;
  int round_ = 0;
  std::atomic<bool> aborted_ = false;

  std::mutex inputs_mutex_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const Input>> inputs_;  ///< By path and type.
  Residents residents_;

  std::mutex mutex_;  ///< Guards all below.
  std::condition_variable all_left_;
  BatchResult result_;
  std::optional<Station> first_;  ///< Until its device's post takes it.
  std::deque<Task> waiting_;
  std::vector<Task> put_off_;
  std::size_t working_ = 0;
  std::string no_device_;
  std::optional<Error> fatal_;
  Meter meter_;
};

}  // namespace

BatchResult run_batch(const Batch& batch, const JobOptions& options, const std::filesystem::path& manifest) {
  const auto pool = pool_for(batch.job(), options);
  auto first = open_station(pool, batch.job(), options);
  // A mistake in the command line would fail every item, and put all their old outputs aside.
  const auto& sample = batch.items().front();
  at_place(sample.label, [&] { check_names(batch.job_of(sample), first.signatures); });
  std::filesystem::create_directories(std::filesystem::absolute(manifest).parent_path());
  return BatchRun(batch, options, pool, std::move(first), manifest).run();
}

}  // namespace clpool::cli
