// Many independent jobs, each run whole. The crew finds the workers, and a few threads keep each of them busy.

#include <clpool/batch.hpp>
#include <thread>

#include "coordinator/schedule/batch/shared_inputs.hpp"
#include "coordinator/schedule/crew.hpp"
#include "coordinator/schedule/ledger.hpp"

namespace clpool {
namespace schedule {
namespace {

/// A job's first attempt is among others. The second has a device to itself, so that one job's crash or deadline harms
/// no other twice. The last has the fastest device to itself.
constexpr std::size_t batch_attempts = 3;
/// Quick jobs need many in flight to hide the network's delay. Of slow ones, a slow device must hoard none.
constexpr std::size_t least_in_flight = 2;
constexpr std::size_t most_in_flight = 16;
constexpr std::chrono::milliseconds slow_job{100};

/// Jobs run side by side only while they take less than this together. It bounds the host's memory too.
std::uint64_t room_for_jobs(const Device& device) {
  return std::clamp<std::uint64_t>(device.memory / 4, 1, 256U << 20U);
}

/// A kernel that crashes or never ends takes the session with it.
bool may_be_jobs_fault(const Error& error) {
  return error.kind() == ErrorKind::timeout || error.kind() == ErrorKind::device;
}

bool ends_session(const Error& error) {
  using enum ErrorKind;
  return may_be_jobs_fault(error) ||
         std::ranges::count(std::array{lost, unreachable, protocol, denied, not_allowed}, error.kind()) > 0;
}

/// One worker's part in a batch, for as long as its session lasts.
struct Post {
  explicit Post(Worker& its_worker) : worker(its_worker), site(std::make_shared<Worksite>(*worker.site)) {}

  Worker& worker;
  const std::shared_ptr<const Worksite> site;

  std::mutex loading;                       ///< Guards `shared`. The batch's mutex guards the rest.
  std::map<std::string, RawBuffer> shared;  ///< By `shared_as`.

  std::size_t depth = least_in_flight;  ///< How many of its threads may take jobs.
  std::size_t threads_left = 0;
  std::uint64_t bytes_in_flight = 0;
  std::condition_variable room_made;
  bool has_delivered = false;
  std::optional<Error> ending;  ///< Why its session has ended.

  std::vector<std::jthread> threads;  ///< Last, so that they are joined first.
};

class BatchRun {
 public:
  BatchRun(const Pool& pool, const Needs& needs, Worksite first, std::size_t count, const BatchCalls& calls)
      : calls_(calls), count_(count), crew_(pool, needs, std::move(first), pool.devices(needs), calls.notice) {
    for (std::size_t index = 0; index < count; ++index) waiting_.front().push_back(index);
  }
  BatchRun(const BatchRun&) = delete;
  BatchRun& operator=(const BatchRun&) = delete;
  ~BatchRun() { stop({}); }

  WorkReport run() {
    crew_.grow(0);
    for (std::size_t ended = 0; ended < count_; ended = count_ended()) {
      if (calls_.progress) calls_.progress(ended, count_);
      close_ended_posts();
      try {
        crew_.tend();
      } catch (const Error& no_worker) {
        if (!posts_.empty()) throw;
        fail_the_rest(no_worker);
        break;
      }
      open_posts();
      crew_.wait();
    }
    return {ledger_.workers, {}, crew_.traffic()};
  }

 private:
  struct Task {
    std::size_t index = 0;
    std::size_t attempt = 0;
  };
  /// Thrown for a job whose session ended while it waited for room. That is no attempt.
  struct NotStarted {};

  // On the batch's own thread.

  /// Throws what has ended the batch early.
  std::size_t count_ended() {
    const std::lock_guard lock(mutex_);
    if (abort_) std::rethrow_exception(abort_);
    return ended_;
  }

  void open_posts() {
    const std::lock_guard lock(mutex_);
    for (Worker* worker : crew_.ready()) {
      if (std::ranges::any_of(posts_, [&](const Post& post) { return &post.worker == worker; })) continue;
      Post& post = posts_.emplace_back(*worker);
      for (; post.threads_left < std::min(most_in_flight, count_ - ended_); ++post.threads_left)
        post.threads.emplace_back([this, &post, rank = post.threads_left] { serve(post, rank); });
    }
  }

  void close_ended_posts() {
    std::list<Post> closed;
    {
      const std::lock_guard lock(mutex_);
      for (auto next = posts_.begin(); next != posts_.end();) {
        if (const auto post = next++; post->ending && post->threads_left == 0)
          closed.splice(closed.end(), posts_, post);
      }
    }
    for (Post& post : closed) {
      const Error& error = *post.ending;
      if (!may_be_jobs_fault(error)) crew_.tell_of(error);
      // Only a device that fails again and again with nothing to show is given up.
      if (may_be_jobs_fault(error) || post.has_delivered) {
        crew_.release(post.worker);
      } else {
        crew_.strike(post.worker, error);
      }
    }
  }

  /// There is no post, and so no other thread.
  void fail_the_rest(const Error& error) const {
    for (const auto& queue : waiting_) {
      for (const std::size_t index : queue) calls_.failed(index, error);
    }
  }

  // On the posts' threads.

  void stop(std::exception_ptr why) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(stopped_, true)) abort_ = std::move(why);
    changed_.notify_all();
  }

  void serve(Post& post, std::size_t rank) {
    try {
      // A queue of its own keeps its failures from the others.
      const Queue queue = post.site->session.new_queue();
      while (const auto task = next_task(post, rank)) attempt(post, queue, *task);
    } catch (...) {
      stop(std::current_exception());
    }
    const std::lock_guard lock(mutex_);
    --post.threads_left;
    crew_.wake();
  }

  /// A job does not go back to the device that failed it while there is another.
  bool may_take(const Post& post, Task task) const {
    if (task.attempt == 0) return true;
    const auto failure = failed_on_.find(task.index);
    const auto merit = [&](const Post& one) {
      return std::pair(failure == failed_on_.end() || !same_device(failure->second, one.worker.device),
                       task.attempt == batch_attempts - 1 ? one.worker.device.speed : 0);
    };
    return std::ranges::none_of(posts_, [&](const Post& other) { return !other.ending && merit(other) > merit(post); });
  }

  std::optional<Task> next_task(Post& post, std::size_t rank) {
    std::unique_lock lock(mutex_);
    for (; !stopped_ && !post.ending; changed_.wait(lock)) {
      for (std::size_t attempt = 0; attempt < batch_attempts && rank < post.depth; ++attempt) {
        auto& queue = waiting_.at(attempt);
        const auto next =
            std::ranges::find_if(queue, [&](std::size_t index) { return may_take(post, {index, attempt}); });
        if (next == queue.end()) continue;
        const Task task{*next, attempt};
        queue.erase(next);
        return task;
      }
    }
    return {};
  }

  void attempt(Post& post, const Queue& queue, Task task) {
    const auto start = Clock::now();
    bool ran = false;
    try {
      calls_.attempt(task.index, post.worker.device, [&](const Work& work, const WorkCalls& calls) {
        ran = true;
        return run_job(post, queue, work, calls, task.attempt > 0);
      });
    } catch (const NotStarted&) {
      return put_back(task);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::cancelled) throw;
      if (is_workers_fault(error)) {
        const std::lock_guard lock(mutex_);
        failed_on_.insert_or_assign(task.index, post.worker.device);
      }
      if ((is_workers_fault(error) || is_unfitness(error)) && ++task.attempt < batch_attempts) return put_back(task);
      ran = false;
      calls_.failed(task.index, error);
    }

    const std::lock_guard lock(mutex_);
    if (ran) ledger_.credit(post.worker.device, 1, {});
    post.has_delivered |= ran;
    if (Clock::now() - start > slow_job) {
      post.depth = std::max(post.depth / 2, least_in_flight);
    } else if (post.depth < most_in_flight) {
      ++post.depth;
      changed_.notify_all();
    }
    if (++ended_ == count_) crew_.wake();
  }

  void put_back(Task task) {
    const std::lock_guard lock(mutex_);
    waiting_.at(task.attempt).push_back(task.index);
    changed_.notify_all();
  }

  std::vector<Warning> run_job(Post& post, const Queue& queue, const Work& work, const WorkCalls& calls, bool alone) {
    std::vector<std::size_t> shared;
    std::uint64_t own_bytes = 0;
    for (std::size_t i = 0; i < work.buffers.size(); ++i) {
      if (work.buffers[i].content && !work.buffers[i].shared_as.empty() && is_only_read(work, *post.site, i)) {
        shared.push_back(i);
      } else {
        own_bytes += work.buffers[i].size;
      }
    }
    const Share share(*this, post, alone ? UINT64_MAX : own_bytes);
    try {
      std::vector<RawBuffer> loaded(work.buffers.size());
      for (const std::size_t i : shared) loaded[i] = shared_input(post, queue, work.buffers[i], calls);
      return WholeJob(work, *post.site, loaded).run(queue, calls).warnings;
    } catch (const Error& error) {
      if (ends_session(error)) {
        end(post, error);
      } else {
        queue.acknowledge();
      }
      throw;
    }
  }

  RawBuffer shared_input(Post& post, const Queue& queue, const Work::Buffer& buffer, const WorkCalls& calls) {
    const std::lock_guard lock(post.loading);
    RawBuffer& known = post.shared[buffer.shared_as];
    if (!known) {
      known = shared_inputs_.load(buffer, post.site, queue, [&](const Future&) {
        if (calls.progress) calls.progress(0, 1);
      });
    }
    return known;
  }

  void end(Post& post, const Error& error) {
    const std::lock_guard lock(mutex_);
    // The other jobs of a session that one job has ended are only told that it is lost.
    if (!post.ending || may_be_jobs_fault(error)) post.ending = error;
    changed_.notify_all();
  }

  /// Holds a share of the device for one job, from when the others leave room for it.
  class Share {
   public:
    Share(BatchRun& batch, Post& post, std::uint64_t bytes) : batch_(batch), post_(post) {
      const std::uint64_t room = room_for_jobs(post.worker.device);
      bytes_ = std::clamp<std::uint64_t>(bytes, 1, room);
      std::unique_lock lock(batch.mutex_);
      post.room_made.wait(lock, [&] { return post.bytes_in_flight + bytes_ <= room; });
      if (post.ending || batch.stopped_) throw NotStarted();
      post.bytes_in_flight += bytes_;
    }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() {
      const std::lock_guard lock(batch_.mutex_);
      post_.bytes_in_flight -= bytes_;
      post_.room_made.notify_all();
    }

   private:
    BatchRun& batch_;
    Post& post_;
    std::uint64_t bytes_ = 0;
  };

  const BatchCalls& calls_;
  const std::size_t count_;
  Crew crew_;
  SharedInputs shared_inputs_;

  std::mutex mutex_;  ///< Guards all below.
  std::condition_variable changed_;
  std::array<std::deque<std::size_t>, batch_attempts> waiting_;  ///< By attempt.
  std::map<std::size_t, Device> failed_on_;                      ///< By job: the last device that failed it.
  std::size_t ended_ = 0;
  Ledger ledger_;
  bool stopped_ = false;
  std::exception_ptr abort_;
  std::list<Post> posts_;  ///< Last, so that their threads end first.
};

}  // namespace
}  // namespace schedule

WorkReport run_batch(const Pool& pool, const Needs& needs, Worksite first, std::size_t count, const BatchCalls& calls) {
  return schedule::BatchRun(pool, needs, std::move(first), count, calls).run();
}

}  // namespace clpool
