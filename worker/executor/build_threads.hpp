#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace clpool {

/// Runs the driver's builds side by side, in the order in which they were asked for.
class BuildThreads {
 public:
  void start(std::move_only_function<void()> build);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any bell_;
  std::deque<std::move_only_function<void()>> waiting_;
  std::size_t unfinished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace clpool
