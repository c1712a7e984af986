#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "coordinator/cli/jobs/binding.hpp"
#include "coordinator/cli/jobs/station.hpp"

namespace clpool::cli {

/// Brings the inputs that every item reads to every device. A large one leaves this node once: each worker that has it
/// passes it to one that does not, so their number doubles with each turn. Any thread may call it.
class Residents {
 public:
  /// Returns new memory on the station that holds the buffer's input.
  RawBuffer load(const BoundJob::Buffer& buffer, const std::shared_ptr<const Station>& station, const Queue& queue);

 private:
  struct Holder {
    std::weak_ptr<const Station> station;
    RawBuffer memory;
  };
  struct Supply {
    std::deque<Holder> free;
    std::size_t under_way = 0;
    std::size_t waiting = 0;
  };

  /// Nothing if no worker has the input, and none is getting it.
  std::optional<Holder> await_holder(std::unique_lock<std::mutex>& lock, Supply& supply);
  /// Lets go of the lock while the bytes move. False if they did not arrive.
  static bool fetch(std::unique_lock<std::mutex>& lock, const Holder& holder, const Session& session,
                    const Queue& queue, const RawBuffer& memory, const Content& content);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::shared_ptr<const Input>, Supply> supplies_;
};

}  // namespace clpool::cli
