#include "coordinator/client/exchange.hpp"

#include <clpool/trace.hpp>

#include "common/base/text.hpp"

namespace clpool::client {
namespace {

/// A worker that owes an answer sends a heartbeat several times a second.
constexpr std::chrono::seconds max_silence{4};
/// One that has only chunks left to deliver owes no answer, so it is asked something this often.
constexpr std::chrono::seconds probe_period{1};
/// When a lane breaks, the reason is usually on its way over the first connection.
constexpr std::chrono::milliseconds reason_patience{300};
constexpr std::size_t max_reply_bytes = 64U << 20U;

void add_to_report(const wire::Outcome& outcome, const Segment& segment, Report& report) {
  for (const auto& warning : outcome.warnings()) {
    report.warnings.push_back({warning.command(), printable(warning.kernel()), printable(warning.message())});
  }
  report.printed += outcome.printed();
  for (int i = 0; i + 1 < outcome.timings_size(); i += 2) {
    const std::size_t command = segment.first_index + static_cast<std::size_t>(i / 2);
    if (command >= report.timings.size()) break;
    report.timings[command] = {std::chrono::nanoseconds(outcome.timings(i)),
                               std::chrono::nanoseconds(outcome.timings(i + 1))};
  }
}

/// A list that uses what the worker could not make fails for that reason, whatever the worker says of it.
Error root_cause(const Submission& submission, const wire::Failure& failure) {
  Error error = from_wire(failure);
  for (const auto& resource : submission.uses) {
    if (resource->refusal) return {resource->refusal->kind(), resource->refusal->what(), error.command()};
  }
  return error;
}

}  // namespace

Exchange::Exchange(Greeted greeted, Dialer dial, std::string node, const Doorbell& lanes_done)
    : node_(std::move(node)),
      gauge_({greeted.welcome.session().packs(), lanes_each_way(greeted.welcome.session()),
              leads_to_same_host(greeted.stream.fd())},
             lanes_done),
      lanes_(std::move(dial), greeted.welcome.session(), gauge_, lanes_done),
      stream_(std::move(greeted.stream), max_reply_bytes, &gauge_) {
  if (is_traced()) tap_.emplace(node_, greeted.welcome.session().device());
}

void Exchange::note_request(Deadline now) {
  if (!is_owed_answer()) last_heard_ = now;
}

void Exchange::add(std::unique_ptr<Segment> segment, Deadline now) {
  if (closed_) return end_as_lost(*segment);
  sequencer_.add(std::move(segment), now);
  send_ready(now);
}

template <class T>
Awaited<T> Exchange::ask(const wire::Request& question, std::deque<Awaited<T>>& open) {
  if (closed_) throw Error(*closed_);
  note_request(Clock::now());
  stream_.add(question);
  if (tap_) tap_->request(question.SerializeAsString());
  return open.emplace_back(std::make_shared<std::optional<T>>());
}

Awaited<wire::OpenedProgram> Exchange::open_program(const wire::OpenProgram& request) {
  wire::Request question;
  *question.mutable_open_program() = request;
  return ask(question, openings_);
}

Awaited<bool> Exchange::look_up(const std::string& fingerprint) {
  wire::Request question;
  question.set_look_up(fingerprint);
  return ask(question, look_ups_);
}

Awaited<bool> Exchange::list_cached_chunks() {
  wire::Request question;
  question.set_list_cached_chunks(true);
  return ask(question, listings_);
}

void Exchange::cancel(Submission& submission) {
  for (std::size_t i = answered_; i < in_flight_.size(); ++i) {
    if (in_flight_[i]->submission.get() != &submission) continue;
    wire::Request request;
    request.set_cancel(oldest_in_flight_ + i);
    stream_.add(request);
  }
  sequencer_.cancel(submission, Clock::now());
}

bool Exchange::may_send(const Segment& segment) const {
  if (in_flight_.size() == window_lists || segment.cost() > window_bytes - window_used_) return false;
  const auto must_wait = [&](const HostRange& range, bool is_read) {
    if (range.end() <= reads_begin_ || reads_end_ <= range.begin() ||
        (is_read && bulk_readers_ == 0 && !range.is_bulk()))
      return false;
    return std::ranges::any_of(in_flight_, [&](const auto& earlier) { return earlier->must_precede(range, is_read); });
  };
  return std::ranges::none_of(segment.writes, [&](const HostRange& range) { return must_wait(range, false); }) &&
         std::ranges::none_of(segment.reads, [&](const HostRange& range) { return must_wait(range, true); });
}

void Exchange::send_ready(Deadline now) {
  for (auto& ready = sequencer_.ready; !ready.empty() && may_send(*ready.front()); ready.pop_front()) {
    note_request(now);
    Segment& segment = *in_flight_.emplace_back(std::move(ready.front()));
    window_used_ += segment.cost();
    bulk_in_flight_ += segment.bulk_bytes;
    if (tap_) tap_->request(segment.request, total_bytes(segment.writes), total_bytes(segment.reads));
    auto payload = stream_.add(std::as_bytes(std::span(segment.request)), segment.payload_bytes);
    for (const HostRange& write : segment.writes) {
      if (write.is_bulk()) continue;
      write.gather(0, payload.first(write.bytes()));
      payload = payload.subspan(write.bytes());
    }
    inline_sent_ += segment.payload_bytes;
    for (const HostRange& read : segment.reads) {
      reads_begin_ = std::min(reads_begin_, read.begin());
      reads_end_ = std::max(reads_end_, read.end());
    }
    bulk_readers_ += segment.download_chunks > 0 ? 1 : 0;
    if (segment.upload_chunks + segment.download_chunks > 0) lanes_.add(segment);
  }
}

void Exchange::take_outcome(const wire::Outcome& outcome, const FramedStream::Frame& frame) {
  if (answered_ == in_flight_.size()) fail(ErrorKind::protocol, "the worker answered a list that was not sent");
  Segment& segment = *in_flight_[answered_];
  Submission& submission = *segment.submission;
  if (frame.payload_size != (outcome.has_failure() ? 0 : segment.result_bytes))
    fail(ErrorKind::protocol, "the worker sent results of the wrong size");
  auto results = stream_.unpacked(frame);
  ++answered_;
  add_to_report(outcome, segment, submission.report);
  if (outcome.has_failure()) {
    if (!submission.report.error) submission.report.error = root_cause(submission, outcome.failure());
    if (submission.makes) submission.makes->refusal = submission.report.error;
    return;
  }
  inline_received_ += std::min(frame.payload.size(), results.size());
  submission.bytes_moved += segment.payload_bytes + segment.result_bytes;
  submission.dispatches_done += segment.dispatches - segment.dispatches_reported;
  for (const HostRange& read : segment.reads) {
    if (read.is_bulk()) continue;
    read.scatter(0, results.first(read.bytes()));
    results = results.subspan(read.bytes());
  }
}

void Exchange::take_reply(const FramedStream::Frame& frame) {
  if (tap_) tap_->reply(frame.message);
  const auto& reply = scratch_.parse<wire::Reply>(frame.message);
  if (reply.has_outcome()) {
    take_outcome(reply.outcome(), frame);
  } else if (reply.has_program() && !openings_.empty()) {
    *openings_.front() = reply.program();
    openings_.pop_front();
    ++endings_;
  } else if (reply.has_found() && !look_ups_.empty()) {
    *look_ups_.front() = reply.found();
    look_ups_.pop_front();
    ++endings_;
  } else if (reply.has_cached_chunks() && !listings_.empty()) {
    const auto& chunks = reply.cached_chunks().fingerprints();
    lanes_.reuse.set_cached(std::span(chunks.data(), chunks.size()));
    *listings_.front() = true;
    listings_.pop_front();
    ++endings_;
  } else if (reply.has_link_speed()) {
    gauge_.hear(reply.link_speed().slow());
  } else if (reply.has_heartbeat()) {
    if (answered_ == in_flight_.size() || reply.heartbeat().list() != oldest_in_flight_ + answered_) return;
    Segment& segment = *in_flight_[answered_];
    const auto done = std::clamp(reply.heartbeat().dispatches_done(), segment.dispatches_reported, segment.dispatches);
    segment.submission->dispatches_done += done - std::exchange(segment.dispatches_reported, done);
  } else if (reply.has_closing()) {
    retire();
    close(from_wire(reply.closing().failure()),
          reply.closing().has_list() ? std::optional(reply.closing().list()) : std::nullopt);
  } else {
    fail(ErrorKind::protocol, "the worker sent a reply that was not asked for");
  }
}

bool Exchange::receive() {
  if (!stream_.receive()) return false;
  last_heard_ = Clock::now();
  while (!closed_) {
    const auto frame = stream_.next();
    if (!frame) break;
    take_reply(*frame);
  }
  return true;
}

void Exchange::send_link_speed() {
  const auto slow = gauge_.take_news();
  if (!slow) return;
  wire::Request request;
  request.mutable_link_speed()->set_slow(*slow);
  stream_.add(request);
}

void Exchange::end_segment(Segment& segment) {
  Submission& submission = *segment.submission;
  ++endings_;
  if (--submission.segments_left > 0) return;
  submission.uses.clear();
  submission.makes.reset();
  submission.done = true;
  if (!submission.listeners.empty()) to_announce.push_back(segment.submission);
}

void Exchange::end_as_lost(Segment& segment) {
  if (!segment.submission->report.error) segment.submission->report.error = closed_;
  end_segment(segment);
}

void Exchange::retire() {
  for (; answered_ > 0 && in_flight_.front()->chunks_left == 0; --answered_, ++oldest_in_flight_) {
    Segment& segment = *in_flight_.front();
    window_used_ -= segment.cost();
    bulk_in_flight_ -= segment.bulk_bytes;
    bulk_readers_ -= segment.download_chunks > 0 ? 1 : 0;
    if (tap_) tap_->list_end(traffic());
    end_segment(segment);
    in_flight_.pop_front();
  }
  if (in_flight_.empty()) {
    reads_begin_ = UINTPTR_MAX;
    reads_end_ = 0;
  }
}

Deadline Exchange::next_timer() const {
  if (closed_) return never;
  return std::min(lane_failure_due_, is_owed_answer() ? last_heard_ + max_silence
                                     : awaits_reply() ? last_heard_ + probe_period
                                                      : sequencer_.next_expiry(last_heard_));
}

void Exchange::check_timers() {
  const auto now = Clock::now();
  if (lanes_.has_failed() && lane_failure_due_ == never) lane_failure_due_ = now + reason_patience;
  if (now >= next_timer()) {
    if (now >= lane_failure_due_) throw *lanes_.failure();
    if (is_owed_answer()) fail(ErrorKind::lost, "it has been silent for {} seconds", max_silence.count());
    if (awaits_reply()) {
      look_up({});
    } else {
      sequencer_.expire(last_heard_, now);
    }
  }
  send_ready(now);
}

void Exchange::guard(const std::function<void()>& work) {
  if (closed_) return;
  try {
    work();
  } catch (const Error& error) {
    try {
      // A send fails as soon as the worker has closed, and its reason may lie unread.
      while (error.kind() == ErrorKind::lost && !closed_ && receive()) {
      }
    } catch (const Error&) {
      // There was none.
    }
    retire();
    close(error);
  }
}

void Exchange::send() {
  guard([this] {
    if (stream_.gathered() > 0 || stream_.tls().has_unsent()) stream_.flush();
    sent_lists_ = oldest_in_flight_ + in_flight_.size();
  });
}

bool Exchange::pump() {
  const std::uint64_t before = endings_;
  send();
  guard([this] {
    receive();
    if (closed_) return;
    send_link_speed();
    retire();
    check_timers();
  });
  send();
  return endings_ != before;
}

void Exchange::close(const Error& reason, std::optional<std::uint64_t> blamed) {
  if (closed_) return;
  closed_ = Error(ErrorKind::lost,
                  fmt::format("the session on {} has ended, and its buffers with it: {}", node_, reason.what()));
  stream_.tls().shut_down();
  lanes_.stop();
  if (tap_) tap_->closed(traffic());
  std::uint64_t number = oldest_in_flight_;
  Segments unfinished = std::exchange(in_flight_, {});
  if (blamed && *blamed - number < unfinished.size()) {
    auto& error = unfinished[*blamed - number]->submission->report.error;
    if (!error) error = reason;
  }
  std::ranges::move(sequencer_.take_all(), std::back_inserter(unfinished));
  for (const auto& segment : unfinished) end_as_lost(*segment);
  for (const auto& opening : std::exchange(openings_, {}))
    to_wire(reason.within(node_), *opening->emplace().mutable_failure());
  for (const auto& found : std::exchange(look_ups_, {})) *found = false;
  for (const auto& listed : std::exchange(listings_, {})) *listed = false;
  answered_ = 0;
  ++endings_;
}

}  // namespace clpool::client
