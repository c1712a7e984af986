#include "coordinator/icd/scheduling/tender.hpp"

#include <condition_variable>
#include <thread>
#include <utility>

#include "coordinator/icd/scheduling/queue.hpp"

namespace clpool::icd {
namespace {

constexpr std::chrono::milliseconds between_looks{4};

class Tender {
 public:
  Tender() {
    std::thread([this] {
      while (true) sleep(look());
    }).detach();
  }

  void add(std::shared_ptr<Stream> stream) {
    streams_.push_back(std::move(stream));
    if (streams_.size() == 1) wake();
  }

  void wake() {
    const std::lock_guard lock(mutex_);
    woken_ = true;
    bell_.notify_one();
  }

 private:
  /// True if there is reason to look again.
  bool look() {
    bool busy = true;
    guarded([&] {
      std::erase_if(streams_, [](const auto& stream) { return !stream->tend(); });
      CommandQueue::issue_held();
      EventObject::run_callbacks();
      busy = !streams_.empty();
    });
    return busy;
  }

  void sleep(bool briefly) {
    std::unique_lock lock(mutex_);
    const auto woken = [this] { return std::exchange(woken_, false); };
    briefly ? void(bell_.wait_for(lock, between_looks, woken)) : bell_.wait(lock, woken);
  }

  std::vector<std::shared_ptr<Stream>> streams_;  ///< Under the driver's lock.
  std::mutex mutex_;
  std::condition_variable bell_;
  bool woken_ = false;
};

}  // namespace

void start_tending(std::shared_ptr<Stream> stream) { per_process<Tender>().add(std::move(stream)); }
void wake_tender() { per_process<Tender>().wake(); }

}  // namespace clpool::icd
