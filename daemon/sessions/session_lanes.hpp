#pragma once

#include <list>
#include <mutex>
#include <thread>

#include "proto/hello.pb.h"
#include "worker/supervisor/executor.hpp"

namespace clpool {

/// A session's lanes, each with a thread that moves chunks between its connection and the executor's shared memory.
class SessionLanes {
 public:
  /// From then on lanes are taken.
  void start(Executor& executor);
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
  Executor* executor_ = nullptr;
  std::list<Lane> lanes_;
};

}  // namespace clpool
