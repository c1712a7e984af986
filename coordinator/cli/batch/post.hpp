#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "common/base/fd.hpp"
#include "coordinator/cli/batch/residents.hpp"

namespace clpool::cli {

/// A session that many items use at once, with the inputs that they all read.
class SharedStation {
 public:
  explicit SharedStation(Station station) : station_(std::make_shared<Station>(std::move(station))) {}

  const Station& station() const { return *station_; }
  /// Sends the buffer's input the first time that it is asked for.
  RawBuffer resident(const BoundJob::Buffer& buffer, const Queue& queue, Residents& residents);

 private:
  std::shared_ptr<const Station> station_;
  std::mutex mutex_;
  std::map<std::shared_ptr<const Input>, RawBuffer> residents_;
};

/// One device's part in a batch: its session, and how much it is given at once. Any thread may call it.
class Post {
 public:
  /// Quick items need this many in flight to hide the network's delay.
  static constexpr std::size_t max_depth = 16;
  using Connect = std::function<Station(const Device&)>;

  Post(Device device, Connect connect) : device_(std::move(device)), connect_(std::move(connect)) {}

  const Device& device() const { return device_; }

  /// Waits until the post is deep enough for the thread of that rank. False once it is closed.
  bool await_turn(std::size_t rank);
  /// Quick items deepen the post. Slow ones make it shallow, so that a slow device hoards no work.
  void adapt(Clock::duration item_time);
  void close();
  bool is_closed() const;

  /// Connects if it has no session. A post that fails to is closed, and gives nothing from then on.
  std::shared_ptr<SharedStation> station();
  /// Lets go of a session that has ended.
  void drop(const std::shared_ptr<SharedStation>& ended);
  Traffic traffic() const;

  /// Holds a share of the device for one item, from when the others leave room for it.
  class Share {
   public:
    Share(Post& post, std::uint64_t bytes, bool alone);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

   private:
    Post& post_;
    std::uint64_t bytes_;
  };

 private:
  static constexpr std::size_t min_depth = 2;

  Device device_;
  Connect connect_;

  mutable std::mutex mutex_;
  std::condition_variable deepened_;
  std::condition_variable room_made_;
  std::size_t depth_ = min_depth;
  std::uint64_t bytes_in_flight_ = 0;
  bool closed_ = false;

  mutable std::mutex station_mutex_;
  std::shared_ptr<SharedStation> station_;
  Traffic earlier_traffic_;
};

}  // namespace clpool::cli
