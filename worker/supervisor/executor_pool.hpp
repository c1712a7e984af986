#pragma once

#include <chrono>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "worker/supervisor/executor.hpp"

namespace clpool {

/// Keeps executors warm between sessions, as starting one takes longer than many a job. One that has served a peer
/// never serves another. Any thread may call it.
class ExecutorPool {
 public:
  ExecutorPool(std::vector<wire::Device> devices, std::chrono::seconds idle_limit)
      : devices_(std::move(devices)), idle_limit_(idle_limit) {}

  std::unique_ptr<Executor> lease(const std::string& peer, std::uint32_t device);
  void give_back(const std::string& peer, std::uint32_t device, std::unique_ptr<Executor> executor);

  /// Ends the executors that have idled too long, and starts a spare for each device in use. Returns when to call it
  /// again.
  Deadline tend();
  /// Has the next `tend` end every idle executor.
  void expire_all();

 private:
  struct Idle {
    std::string peer;  ///< Empty for a spare.
    std::uint32_t device = 0;
    std::unique_ptr<Executor> executor;
    Deadline expires;
  };

  std::vector<wire::Device> devices_;
  std::chrono::seconds idle_limit_;
  std::mutex mutex_;
  std::list<Idle> idle_;  ///< The most recently used first.
  std::map<std::uint32_t, Deadline> spares_due_;
};

}  // namespace clpool
