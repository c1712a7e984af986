#include "common/base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace clpool {

void in_parallel(std::uint64_t count, std::uint64_t per_thread, const std::function<void(std::uint64_t)>& work) {
  std::atomic<std::uint64_t> next = 0;
  const auto take_turns = [&] {
    try {
      for (std::uint64_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  static const std::uint64_t cores = std::thread::hardware_concurrency();
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(cores, count / per_thread)) helpers.push_back(std::async(take_turns));
  take_turns();
  for (auto& helper : helpers) helper.get();
}

}  // namespace clpool
