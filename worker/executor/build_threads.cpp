#include "worker/executor/build_threads.hpp"

#include <algorithm>

namespace clpool {

BuildThreads::BuildThreads(const wire::Device& device) {
  // Not every driver survives two builds at once: Oclgrind crashes. And a compiler can take a gigabyte.
  if (device.platform() == "NVIDIA CUDA" || device.platform() == "Portable Computing Language")
    most_threads_ = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
}

void BuildThreads::start(Task build) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(build));
  if (++unfinished_ > threads_.size() && threads_.size() < most_threads_)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  bell_.notify_one();
}

void BuildThreads::drop_waiting() {
  const std::lock_guard lock(mutex_);
  for (; !waiting_.empty(); waiting_.pop_front(), --unfinished_) waiting_.front()(true);
}

void BuildThreads::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (bell_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    auto build = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    build(false);
    build = nullptr;
    lock.lock();
    --unfinished_;
  }
}

}  // namespace clpool
