#include "worker/supervisor/executor_pool.hpp"

#include <algorithm>

namespace clpool {
namespace {

/// Each holds a context's worth of the device's memory.
constexpr std::size_t max_idle_executors = 16;
/// A spare that started at once would slow the job that is starting, and a one-off local job never needs it.
constexpr std::chrono::seconds spare_delay{2};

}  // namespace

std::unique_ptr<Executor> ExecutorPool::lease(const std::string& peer, std::uint32_t device) {
  {
    const std::lock_guard lock(mutex_);
    spares_due_.emplace(device, Clock::now() + spare_delay);
    for (const std::string& owner : {peer, std::string()}) {
      const auto found = std::ranges::find_if(idle_, [&](const Idle& idle) {
        return idle.peer == owner && idle.device == device && idle.executor->is_alive();
      });
      if (found == idle_.end()) continue;
      auto executor = std::move(found->executor);
      idle_.erase(found);
      return executor;
    }
  }
  return std::make_unique<Executor>(devices_.at(device));
}

void ExecutorPool::give_back(const std::string& peer, std::uint32_t device, std::unique_ptr<Executor> executor) {
  const std::lock_guard lock(mutex_);
  idle_.push_front({peer, device, std::move(executor), Clock::now() + idle_limit_});
}

void ExecutorPool::expire_all() {
  const std::lock_guard lock(mutex_);
  spares_due_.clear();
  for (Idle& idle : idle_) idle.expires = {};
}

Deadline ExecutorPool::tend() {
  // Declared before the lock, so that they are ended after it is released: that can take a while.
  std::list<Idle> ended;
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  Deadline next = never;
  for (auto due = spares_due_.begin(); due != spares_due_.end();) {
    if (due->second > now) {
      next = std::min(next, (due++)->second);
      continue;
    }
    const std::uint32_t device = due->first;
    due = spares_due_.erase(due);
    auto spare =
        std::ranges::find_if(idle_, [&](const Idle& idle) { return idle.peer.empty() && idle.device == device; });
    if (spare == idle_.end())
      spare = idle_.insert(idle_.begin(), {{}, device, std::make_unique<Executor>(devices_.at(device))});
    spare->expires = now + idle_limit_;
  }
  std::size_t kept = 0;
  for (auto idle = idle_.begin(); idle != idle_.end();) {
    // The cache still has ranges to take from it.
    if (idle->expires <= now && idle->expires != Deadline() && idle->executor->kept().use_count() > 1)
      idle->expires = now + std::chrono::seconds(1);
    if (idle->expires <= now || kept == max_idle_executors || !idle->executor->is_alive()) {
      ended.splice(ended.end(), idle_, idle++);
    } else {
      ++kept;
      next = std::min(next, (idle++)->expires);
    }
  }
  return next;
}

}  // namespace clpool
