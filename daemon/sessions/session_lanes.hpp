#pragma once

#include <list>
#include <mutex>
#include <thread>

#include "daemon/sessions/lane_service.hpp"
#include "proto/hello.pb.h"

namespace clpool {

/// A session's lanes, each with a thread that moves chunks between its connection and the executor's shared memory.
class SessionLanes {
 public:
  /// From then on lanes are taken.
  void start(const LaneContext& context);
  /// Any thread may call it. It takes the stream only if it does not throw.
  void add(TlsStream& stream, bool upload, const wire::Welcome& welcome);
  /// Returns when no lane touches the executor any more.
  void stop();

 private:
  struct Lane {
    TlsStream stream;
    std::jthread thread;
  };
  std::mutex mutex_;
  const LaneContext* context_ = nullptr;
  std::list<Lane> lanes_;
};

}  // namespace clpool
