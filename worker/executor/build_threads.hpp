#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "proto/device.pb.h"

namespace clpool {

/// Runs the driver's builds side by side, in the order in which they were asked for.
class BuildThreads {
 public:
  using Task = std::move_only_function<void(bool dropped)>;

  explicit BuildThreads(const wire::Device& device);

  void start(Task build);
  /// Tells those that have not begun that they never will.
  void drop_waiting();

 private:
  void work(const std::stop_token& stop);

  std::size_t most_threads_ = 1;
  std::mutex mutex_;
  std::condition_variable_any bell_;
  std::deque<Task> waiting_;
  std::size_t unfinished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace clpool
