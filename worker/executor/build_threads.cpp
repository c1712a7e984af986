#include "worker/executor/build_threads.hpp"

#include <algorithm>

namespace clpool {

void BuildThreads::start(std::move_only_function<void()> build) {
  // A compiler can take a gigabyte.
  static const std::size_t most_threads = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(build));
  if (++unfinished_ > threads_.size() && threads_.size() < most_threads)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  bell_.notify_one();
}

void BuildThreads::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (bell_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    auto build = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    build();
    build = nullptr;
    lock.lock();
    --unfinished_;
  }
}

}  // namespace clpool
