#pragma once

#include <deque>

#include "common/transport/framed.hpp"
#include "common/transport/scratch.hpp"
#include "coordinator/client/lanes.hpp"
#include "coordinator/client/sequencer.hpp"
#include "coordinator/trace/tap.hpp"
#include "proto/session.pb.h"

namespace clpool::client {

/// Gets its value when the worker has answered, or the session has ended.
template <class T>
using Awaited = std::shared_ptr<std::optional<T>>;

/// The client's side of a session's protocol: sends segments as credit allows, and matches replies to them. It never
/// waits, and is for one thread at a time; Connection decides which.
class Exchange {
 public:
  Exchange(Greeted greeted, Dialer dial, std::string node, const Doorbell& lanes_done);

  void add(std::unique_ptr<Segment> segment, Deadline now);
  // These three throw once the session has ended.
  Awaited<wire::OpenedProgram> open_program(const wire::OpenProgram& request);
  Awaited<bool> look_up(const std::string& fingerprint);
  /// Once it is answered, the lanes name the chunks that the worker has.
  Awaited<bool> list_cached_chunks();
  void cancel(Submission& submission);
  /// Fails whatever has not ended. `blamed` is the list that gets `reason` itself.
  void close(const Error& reason, std::optional<std::uint64_t> blamed = {});

  /// Sends and receives what it can. True if anything has ended.
  bool pump();

  bool is_busy() const { return awaits_reply() || !sequencer_.ready.empty() || sequencer_.holds_any(); }
  std::size_t backlog() const { return sequencer_.ready.size(); }
  /// Whether the worker has something to get on with while more is gathered.
  bool is_streaming() const { return sent_lists_ > oldest_in_flight_; }
  /// Counts the segments and questions that have ended.
  std::uint64_t endings() const { return endings_; }
  /// Of all the transfers that have been sent or asked for, and have not ended.
  std::uint64_t bytes_in_flight() const { return window_used_ + bulk_in_flight_; }
  std::size_t unsent_bytes() const { return stream_.gathered(); }
  TlsStream& socket() { return stream_.tls(); }
  /// When `pump` is due even if nothing arrives.
  Deadline next_timer() const;
  Traffic traffic() const {
    return {inline_sent_ - stream_.bytes_saved() + lanes_.bytes_sent, inline_received_ + lanes_.bytes_received};
  }

  /// Submissions that have ended and have listeners. The caller takes them.
  std::vector<std::shared_ptr<Submission>> to_announce;

 private:
  bool has_question() const { return !openings_.empty() || !look_ups_.empty() || !listings_.empty(); }
  bool awaits_reply() const { return !in_flight_.empty() || has_question(); }
  bool is_owed_answer() const { return answered_ < in_flight_.size() || has_question(); }
  void note_request(Deadline now);
  template <class T>
  Awaited<T> ask(const wire::Request& question, std::deque<Awaited<T>>& open);
  bool may_send(const Segment& segment) const;
  void send_ready(Deadline now);
  void send();
  bool receive();
  void take_reply(const FramedStream::Frame& frame);
  void take_outcome(const wire::Outcome& outcome, const FramedStream::Frame& frame);
  void send_link_speed();
  void retire();
  void end_segment(Segment& segment);
  void end_as_lost(Segment& segment);
  void check_timers();
  void guard(const std::function<void()>& work);

  std::string node_;
  LinkGauge gauge_;
  std::optional<trace::Tap> tap_;
  Lanes lanes_;
  FramedStream stream_;
  MessageScratch scratch_;
  Sequencer sequencer_;
  std::optional<Error> closed_;

  Segments in_flight_;
  std::uint64_t oldest_in_flight_ = 0;  ///< Its list number.
  std::size_t answered_ = 0;            ///< How many of those in flight have their outcome.
  std::uint64_t sent_lists_ = 0;
  std::uint64_t window_used_ = 0;
  std::uint64_t bulk_in_flight_ = 0;
  std::deque<Awaited<wire::OpenedProgram>> openings_;
  std::deque<Awaited<bool>> look_ups_;
  std::deque<Awaited<bool>> listings_;
  std::uint64_t endings_ = 0;

  // Spans the reads in flight, so that most transfers need not be compared with each.
  std::uintptr_t reads_begin_ = UINTPTR_MAX;
  std::uintptr_t reads_end_ = 0;
  std::size_t bulk_readers_ = 0;

  Deadline last_heard_;
  Deadline lane_failure_due_ = never;
  std::uint64_t inline_sent_ = 0;
  std::uint64_t inline_received_ = 0;
};

}  // namespace clpool::client
