#include "coordinator/cli/batch/post.hpp"

#include <algorithm>

#include "common/base/fail.hpp"

namespace clpool::cli {
namespace {

/// Items run side by side only while they take less than this together. It bounds the host's memory too.
std::uint64_t room_on(const Device& device) { return std::min<std::uint64_t>(device.memory / 4, 256U << 20U); }

Traffic with_traffic_of(const std::shared_ptr<SharedStation>& shared, Traffic total) {
  const auto more = shared ? shared->station().session.traffic() : Traffic{};
  return {total.sent + more.sent, total.received + more.received};
}

}  // namespace

RawBuffer SharedStation::resident(const BoundJob::Buffer& buffer, const Queue& queue, Residents& residents) {
  const std::lock_guard lock(mutex_);
  auto& known = residents_[buffer.input];
  if (!known) known = residents.load(buffer, station_, queue);
  return known;
}

bool Post::await_turn(std::size_t rank) {
  std::unique_lock lock(mutex_);
  deepened_.wait(lock, [&] { return closed_ || rank < depth_; });
  return !closed_;
}

void Post::adapt(Clock::duration item_time) {
  const std::lock_guard lock(mutex_);
  if (item_time > std::chrono::milliseconds(100)) {
    depth_ = std::max(depth_ / 2, min_depth);
  } else if (depth_ < max_depth) {
    ++depth_;
    deepened_.notify_all();
  }
}

void Post::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  deepened_.notify_all();
}

bool Post::is_closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

std::shared_ptr<SharedStation> Post::station() {
  const std::lock_guard lock(station_mutex_);
  if (station_ || is_closed()) return station_;
  try {
    station_ = std::make_shared<SharedStation>(connect_(device_));
  } catch (const Error&) {
    close();
    throw;
  }
  return station_;
}

void Post::drop(const std::shared_ptr<SharedStation>& ended) {
  const std::lock_guard lock(station_mutex_);
  if (station_ == ended) earlier_traffic_ = with_traffic_of(std::exchange(station_, {}), earlier_traffic_);
}

Traffic Post::traffic() const {
  const std::lock_guard lock(station_mutex_);
  return with_traffic_of(station_, earlier_traffic_);
}

Post::Share::Share(Post& post, std::uint64_t bytes, bool alone) : post_(post) {
  const auto room = room_on(post.device_);
  bytes_ = alone ? room : std::clamp<std::uint64_t>(bytes, 1, room);
  std::unique_lock lock(post.mutex_);
  post.room_made_.wait(lock, [&] { return post.bytes_in_flight_ + bytes_ <= room; });
  post.bytes_in_flight_ += bytes_;
}

Post::Share::~Share() {
  const std::lock_guard lock(post_.mutex_);
  post_.bytes_in_flight_ -= bytes_;
  post_.room_made_.notify_all();
}

}  // namespace clpool::cli
