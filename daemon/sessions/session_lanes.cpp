#include "daemon/sessions/session_lanes.hpp"

#include "common/base/fail.hpp"
#include "common/transport/flow.hpp"

namespace clpool {

void SessionLanes::start(Executor& executor) {
  const std::lock_guard lock(mutex_);
  executor_ = &executor;
}

void SessionLanes::add(TlsStream& stream, bool upload, const wire::Welcome& welcome) {
  const std::lock_guard lock(mutex_);
  if (executor_ == nullptr) fail(ErrorKind::lost, "the session has ended");
  if (lanes_.size() == 2 * max_lanes) fail(ErrorKind::limit, "a session has at most {} lanes", 2 * max_lanes);
  Lane& lane = lanes_.emplace_back(Lane{std::move(stream), {}});
  lane.thread = std::jthread([&stream = lane.stream, &executor = *executor_, upload, welcome] {
    try {
      stream.send(welcome, never);
      if (upload) stream.enlarge_buffers();
      upload ? executor.receive_uploads(stream) : executor.send_downloads(stream);
    } catch (const std::exception&) {
      // The client finds the lane closed, and ends the session.
      stream.shut_down();
    }
  });
}

void SessionLanes::stop() {
  std::unique_lock lock(mutex_);
  Executor* executor = std::exchange(executor_, nullptr);
  const std::list<Lane> ending = std::move(lanes_);
  lock.unlock();
  if (executor != nullptr) executor->stop_lanes();
  for (const Lane& lane : ending) lane.stream.shut_down();
}

}  // namespace clpool
