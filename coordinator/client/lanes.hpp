#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "coordinator/client/dialer.hpp"
#include "coordinator/client/reuse.hpp"
#include "coordinator/client/segment.hpp"

namespace clpool::client {

std::uint32_t lanes_each_way(const wire::SessionOpened& session);

/// The connections that carry a session's large transfers, each with a thread, since one core cannot encrypt as fast as
/// a link or a GPU takes bytes. They are opened as transfers need them.
class Lanes {
 public:
  /// `done` rings when a segment's chunks have all moved, and when a lane fails.
  Lanes(Dialer dial, const wire::SessionOpened& session, LinkGauge& gauge, const Doorbell& done);
  ~Lanes() { stop(); }

  /// Takes on the segment's large transfers. It must live until its `chunks_left` is 0, or until `stop`.
  void add(Segment& segment);
  std::optional<Error> failure() const;
  bool has_failed() const { return failed_; }
  /// Returns when no lane touches the caller's memory any more.
  void stop();

  std::atomic<std::uint64_t> bytes_sent = 0;
  std::atomic<std::uint64_t> bytes_received = 0;
  Reuse reuse;

 private:
  struct Transfer {
    HostRange host;
    Segment* segment = nullptr;
    std::uint64_t first_chunk = 0;
    std::vector<bool> claimed;
    std::uint64_t claims = 0;
  };
  struct Direction {
    std::deque<Transfer> transfers;  ///< Those with chunks that no lane has claimed.
    std::uint64_t next_chunk = 0;
    std::uint64_t unclaimed = 0;
    std::uint32_t lanes = 0;
  };
  struct Chunk {
    HostRange host;
    Segment* segment = nullptr;
    std::uint64_t number = 0;
    std::uint64_t first = 0;
    std::uint64_t length = 0;
  };

  void add_transfers(Direction& direction, const std::vector<HostRange>& ranges, Segment& segment);
  static Chunk claim(Direction& direction, std::uint64_t number);
  void finish(const Chunk& chunk);
  void run_lane(bool upload);
  void send_uploads(TlsStream& stream);
  void receive_downloads(TlsStream& stream);

  Dialer dial_;
  std::uint64_t session_;
  std::uint32_t max_lanes_;
  LinkGauge& gauge_;
  const Doorbell& done_;
  std::atomic<bool> failed_ = false;

  mutable std::mutex mutex_;
  std::condition_variable has_upload_;
  Direction uploads_;
  Direction downloads_;
  bool stopped_ = false;
  std::optional<Error> failure_;
  std::list<TlsStream> streams_;
  std::vector<std::jthread> threads_;
};

}  // namespace clpool::client
