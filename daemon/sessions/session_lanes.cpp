#include "daemon/sessions/session_lanes.hpp"

#include "common/base/fail.hpp"
#include "common/transport/flow.hpp"

namespace clpool {

void SessionLanes::start(const LaneContext& context) {
  const std::lock_guard lock(mutex_);
  context_ = &context;
}

void SessionLanes::add(TlsStream& stream, bool upload, const wire::Welcome& welcome) {
  const std::lock_guard lock(mutex_);
  if (context_ == nullptr) fail(ErrorKind::lost, "the session has ended");
  if (lanes_.size() == 2 * max_lanes) fail(ErrorKind::limit, "a session has at most {} lanes", 2 * max_lanes);
  Lane& lane = lanes_.emplace_back(Lane{std::move(stream), {}});
  lane.thread = std::jthread([&stream = lane.stream, &context = *context_, upload, welcome] {
    try {
      stream.send(welcome, never);
      if (upload) stream.enlarge_buffers();
      upload ? serve_uploads(stream, context) : serve_downloads(stream, context);
    } catch (const std::exception&) {
      // The client finds the lane closed, and ends the session.
      stream.shut_down();
    }
  });
}

void SessionLanes::stop() {
  std::unique_lock lock(mutex_);
  const LaneContext* context = std::exchange(context_, nullptr);
  const std::list<Lane> ending = std::move(lanes_);
  lock.unlock();
  if (context != nullptr) context->executor.stop_lanes();
  for (const Lane& lane : ending) lane.stream.shut_down();
}

}  // namespace clpool
