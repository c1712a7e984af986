#pragma once

#include <poll.h>

#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "common/base/waiting.hpp"
#include "common/transport/framed.hpp"
#include "common/transport/scratch.hpp"
#include "proto/commands.pb.h"

namespace clpool {

/// The other end of a ticket: a worker's key, and the id of a session there.
using LinkEnd = std::pair<std::string, std::uint64_t>;
inline LinkEnd end_of(const wire::SessionAddress& address) { return {address.worker(), address.session()}; }

inline constexpr std::chrono::milliseconds link_heartbeat{500};
inline constexpr std::chrono::seconds max_link_silence{4};

/// A connection between two sessions on different workers. It never waits.
class Link {
 public:
  explicit Link(TlsStream stream);

  /// Calls `take(message, payload)` for each frame that has come. False if none has.
  template <class Message>
  bool receive(auto take) {
    if (!stream_.receive()) return false;
    heard_ = Clock::now();
    while (const auto frame = stream_.next()) {
      if (frame->packed) fail(ErrorKind::protocol, "a frame between workers is packed");
      take(thread_scratch().parse<Message>(frame->message), frame->payload);
    }
    return true;
  }
  void add(const google::protobuf::MessageLite& message, std::span<const std::byte> payload = {});
  /// Sends what it can, and a heartbeat if one is due. Throws `lost` if the other end has gone or fallen silent.
  void tend(Deadline now);

  /// Whether the other end has yet to take what was added.
  bool is_backed_up();
  pollfd watch();

 private:
  FramedStream stream_;
  Deadline heard_ = Clock::now();
  Deadline next_heartbeat_ = heard_ + link_heartbeat;
};

/// A thread that moves parcels between links and an executor. It starts with the first errand, so that a session
/// without tickets has none.
class Courier {
 public:
  /// Its methods run on the courier's thread.
  struct Route {
    virtual ~Route() = default;
    /// Does what can be done without waiting. False if that was nothing.
    virtual bool advance(Deadline now) = 0;
    virtual bool has_work() const = 0;
    /// Adds the sockets to sleep on. Returns the milliseconds until its timers need a look, if it has work.
    virtual int watch(std::vector<pollfd>& watched) = 0;
  };

  /// The executor rings `bell` if it finds `asleep` set.
  Courier(Route& route, const Doorbell& bell, std::atomic<bool>& asleep)
      : route_(route), bell_(bell), asleep_(asleep) {}
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier();

  /// Any thread may call these.
  void post(std::function<void()> errand);
  void post_if_started(std::function<void()> errand);
  void wake() const;

 private:
  void run();
  bool advance();

  Route& route_;
  const Doorbell& bell_;
  std::atomic<bool>& asleep_;
  std::atomic<bool> started_ = false;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::vector<std::function<void()>> errands_;
  std::jthread thread_;
};

}  // namespace clpool
