#include "daemon/sessions/worker_session.hpp"

#include <poll.h>

#include "common/transport/flow.hpp"

namespace clpool {
namespace {

constexpr std::chrono::milliseconds watch_period{50};
constexpr std::chrono::milliseconds heartbeat_period{250};
/// A cancelled list that is on the device gets this long to finish, as stopping it costs the session.
constexpr std::chrono::milliseconds cancel_patience{250};
// The window bounds neither: a replay is small whatever it uses, and so is a dispatch whatever it prints.
constexpr std::size_t max_pending_uses = 1U << 22U;
constexpr std::size_t max_unsent_printed = std::size_t{8} * max_printed_bytes;

}  // namespace

void SessionStatus::ask_to_end(const Error& reason) {
  const std::lock_guard lock(mutex_);
  reason_ = reason;
  doorbell.ring();
}

void SessionStatus::throw_if_asked_to_end() {
  const std::lock_guard lock(mutex_);
  if (reason_) throw Error(*reason_);
}

WorkerSession::WorkerSession(FramedStream& stream, LinkGauge& gauge, const wire::Device& device, Executor& executor,
                             ProgramSource& allowlist, MemoryShare share, SessionStatus& status, SessionData& data)
    : stream_(stream),
      gauge_(gauge),
      device_(device),
      executor_(executor),
      share_(share),
      status_(status),
      data_(data),
      validator_(device, share.peer.limit),
      programs_(allowlist, device, executor, status.doorbell) {}

WorkerSession::~WorkerSession() {
  share_.give_back(status_.memory.exchange(0));
  // Otherwise the build would have to be waited for.
  if (programs_.is_opening()) executor_.end();
}

wire::Closing WorkerSession::run() {
  wire::Closing closing;
  try {
    for (;;) {
      take_requests();
      send_outcomes();
      send_opened_program();
      send_link_speed();
      if (Clock::now() >= next_watch_) keep_watch();
      if (stream_.gathered() > 0 || stream_.tls().has_unsent()) {
        if (stream_.flush()) unsent_printed_ = 0;
      }
      status_.busy.store(!pending_.empty(), std::memory_order_relaxed);
      wait();
    }
  } catch (const Error& error) {
    to_wire(error, *closing.mutable_failure());
    if (blamed_) closing.set_list(*blamed_);
  }
  return closing;
}

void WorkerSession::blame(std::uint64_t list, const Error& error) {
  blamed_ = list;
  executor_.end();
  throw error;
}

void WorkerSession::take_requests() {
  while (const auto frame = stream_.next()) {
    if (frame->message.size() > max_request_bytes)
      fail(ErrorKind::limit, "a request has at most {} bytes", max_request_bytes);
    const auto& request = scratch_.parse<wire::Request>(frame->message);
    if (request.has_list()) {
      take_list(request.list(), *frame);
    } else if (request.has_open_program()) {
      programs_.open(request.open_program());
    } else if (request.has_look_up()) {
      look_up(request.look_up());
    } else if (request.has_cancel()) {
      cancel(request.cancel());
    } else if (request.has_link_speed()) {
      gauge_.hear(request.link_speed().slow());
    } else if (request.has_list_cached_chunks()) {
      list_cached_chunks();
    } else {
      fail(ErrorKind::protocol, "this release knows no such request");
    }
  }
  if (pending_.empty() && stream_.has_partial_frame() && !gauge_.is_slow()) executor_.expect_list();
}

void WorkerSession::take_list(const wire::CommandList& list, const FramedStream::Frame& frame) {
  const std::uint64_t cost = window_cost(frame.message.size(), frame.payload_size, list.result_bytes());
  if (pending_.size() == window_lists || cost > window_bytes - window_used_)
    fail(ErrorKind::protocol, "the client sent more than its credit");
  const std::uint64_t number = oldest_pending_ + pending_.size();
  window_used_ += cost;
  Pending& pending = pending_.emplace_back(Pending{list.queue(), cost});
  if (list.acknowledge()) poison_.acknowledge(number, list.queue());
  tally_.clear();
  try {
    admit(list, frame);
    pending.touched = tally_.touched;
    pending.kernels = tally_.kernels;
    pending_uses_ += pending.uses();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::protocol) throw;
    pending.refusal = error;
    // A refused list changes nothing. A poisoned one leaves stale what it was to write.
    poison_.add_failure(number, list.queue(),
                        error.kind() == ErrorKind::poisoned ? std::span(tally_.touched) : std::span<Touch>(), error);
    executor_.skip(list);
    data_.refused(list);
  }
}

void WorkerSession::admit(const wire::CommandList& list, const FramedStream::Frame& frame) {
  if (list.abandoned()) fail(ErrorKind::cancelled, "the list was cancelled before it started");
  validator_.set_memory_limit(validator_.memory() + share_.left());
  const auto validated = validator_.validate(list, frame.payload_size, tally_, [this, &list](const Tally& tally) {
    poison_.require_clean(oldest_pending_ + pending_.size() - 1, list.queue(), tally.touched);
    programs_.require_allowed(tally.kernels);
    if (pending_uses_ + tally.touched.size() + tally.kernels.size() > max_pending_uses) {
      fail(ErrorKind::limit, "unfinished lists use buffers and kernels at most {} times; wait for some to end first",
           max_pending_uses);
    }
    if (validator_.memory() != status_.memory) settle_memory();
  });
  executor_.submit(validated, tally_, frame.message, stream_.unpacked(frame));
  if (tally_.offered_parcels + tally_.fetched_parcels > 0 || tally_.keeps)
    data_.admitted(oldest_pending_ + pending_.size() - 1, list);
  for (const auto& command : list.commands()) {
    if (command.has_forget()) programs_.forget(command.forget().id());
  }
}

void WorkerSession::settle_memory() {
  const std::uint64_t held = status_.memory;
  if (validator_.memory() < held) {
    share_.give_back(held - validator_.memory());
  } else if (!share_.take(validator_.memory() - held)) {
    fail(ErrorKind::out_of_memory, "another job has just taken the memory that was left on {}", device_.name());
  }
  status_.memory = validator_.memory();
}

void WorkerSession::look_up(const std::string& fingerprint) {
  wire::Reply reply;
  reply.set_found(data_.look_up(fingerprint));
  stream_.add(reply);
}

void WorkerSession::list_cached_chunks() {
  // The answer is far larger than the request.
  if (std::exchange(listed_chunks_, true)) fail(ErrorKind::protocol, "a session asks for the cached chunks only once");
  wire::Reply reply;
  wire::CachedChunks& chunks = *reply.mutable_cached_chunks();
  for (const Fingerprint chunk : data_.cached_chunks()) chunks.add_fingerprints(static_cast<std::uint32_t>(chunk));
  stream_.add(reply);
}

void WorkerSession::cancel(std::uint64_t list) {
  const bool known = std::ranges::count(cancellations_, list, &Cancellation::list) > 0;
  if (known || list - oldest_pending_ >= pending_.size()) return;
  executor_.cancel(list);
  data_.cancelled(list);
  cancellations_.push_back({list, never});
}

/// Unlike a cancel, this lets the dispatches that are on the device finish, so that the session keeps its buffers.
void WorkerSession::stop_disallowed() {
  for (std::size_t i = 0; i < pending_.size(); ++i) {
    try {
      programs_.require_allowed(pending_[i].kernels);
    } catch (const Error& error) {
      pending_[i].disallowed = error;
      executor_.cancel(oldest_pending_ + i);
    }
  }
}

/// Puts what the daemon knows of the oldest list in place of the executor's verdict, and passes a failure on as poison.
void WorkerSession::settle_failure(const Pending& pending, wire::Outcome& outcome) {
  if (pending.refusal) return to_wire(*pending.refusal, *outcome.mutable_failure());
  if (pending.disallowed && outcome.has_failure()) to_wire(*pending.disallowed, *outcome.mutable_failure());
  try {
    poison_.require_clean(oldest_pending_, pending.queue, pending.touched);
  } catch (const Error& error) {
    to_wire(error, *outcome.mutable_failure());
  }
  if (outcome.has_failure())
    poison_.add_failure(oldest_pending_, pending.queue, pending.touched, from_wire(outcome.failure()));
}

void WorkerSession::send_outcomes() {
  while (executor_.has_outcome()) {
    const Pending& pending = pending_.front();
    auto& reply = scratch_.make<wire::Reply>();
    wire::Outcome& outcome = *reply.mutable_outcome();
    auto results = executor_.take_outcome(outcome);
    unsent_printed_ += outcome.printed().size();
    if (unsent_printed_ > max_unsent_printed) outcome.clear_printed();
    settle_failure(pending, outcome);
    if (outcome.has_failure()) {
      results = {};
      status_.on_error(pending.refusal ? "refused" : "failed", from_wire(outcome.failure()));
    }
    std::ranges::copy(results, stream_.add(reply, results.size()).data());
    window_used_ -= pending.cost;
    pending_uses_ -= pending.uses();
    data_.ended(oldest_pending_);
    poison_.retire(oldest_pending_++);
    pending_.pop_front();
  }
}

void WorkerSession::send_opened_program() {
  auto opened = programs_.take_opened(validator_);
  if (!opened) return;
  if (opened->failure().kind() == static_cast<std::uint32_t>(ErrorKind::lost)) {
    fail(ErrorKind::device, "the driver of {} failed while building the kernel ({})", device_.name(), executor_.end());
  }
  wire::Reply reply;
  *reply.mutable_program() = std::move(*opened);
  stream_.add(reply);
}

void WorkerSession::send_link_speed() {
  const auto slow = gauge_.take_news();
  if (!slow) return;
  wire::Reply reply;
  reply.mutable_link_speed()->set_slow(*slow);
  stream_.add(reply);
}

void WorkerSession::end_if_stuck_or_late() {
  // In this order, so that a kernel is blamed only after a look at its executor.
  const auto late = executor_.overdue();
  if (const auto how = executor_.stuck(status_.device_is_taken)) {
    send_outcomes();
    blame(oldest_pending_,
          {ErrorKind::device,
           fmt::format("the executor for {} was stuck, and has been ended: {}; the next job gets a new one. If this "
                       "happens again, the worker's owner should check the device and its driver",
                       device_.name(), *how)});
  }
  status_.in_long_dispatch = executor_.in_long_dispatch();
  if (late) {
    send_outcomes();
    blame(
        late->list,
        {ErrorKind::timeout,
         fmt::format("command {}: {} ran past its deadline of {} s, and was stopped; a longer timeout may help, up to "
                     "the cap that the worker's owner sets",
                     late->command, programs_.name_of(late->kernel), static_cast<double>(late->timeout_ms) / 1000),
         late->command});
  }
}

void WorkerSession::keep_watch() {
  const auto now = Clock::now();
  next_watch_ = now + watch_period;
  status_.throw_if_asked_to_end();
  if (programs_.allowlist_changed()) stop_disallowed();
  end_if_stuck_or_late();
  std::erase_if(cancellations_, [&](const Cancellation& cancellation) { return cancellation.list < oldest_pending_; });
  for (Cancellation& cancellation : cancellations_) {
    if (cancellation.patience == never && executor_.has_started(cancellation.list))
      cancellation.patience = now + cancel_patience;
    if (now >= cancellation.patience)
      blame(cancellation.list, {ErrorKind::cancelled, "the list was cancelled while it ran"});
  }
  if (owes_answer() && now >= next_heartbeat_ && !stream_.tls().has_unsent()) {
    next_heartbeat_ = now + heartbeat_period;
    wire::Reply reply;
    reply.mutable_heartbeat()->set_list(oldest_pending_);
    reply.mutable_heartbeat()->set_dispatches_done(executor_.dispatches_done());
    stream_.add(reply);
  }
}

void WorkerSession::wait() {
  // A client that does not take its replies gets no more work done, so they cannot pile up.
  const bool listening = !stream_.tls().has_unsent();
  const auto ready = [&] { return executor_.has_outcome() || (listening && stream_.receive()); };
  if (ready() || (pending_.empty() ? client_spinner_ : executor_spinner_).spin(ready) || !executor_.prepare_to_sleep())
    return;

  std::array<pollfd, 4> watched{
      {{stream_.tls().fd(), static_cast<short>(POLLRDHUP | (listening ? POLLIN : POLLOUT)), 0},
       {executor_.doorbell().fd(), POLLIN, 0},
       {status_.doorbell.fd(), POLLIN, 0},
       {executor_.life_fd(), POLLRDHUP, 0}}};
  ::poll(watched.data(), watched.size(), poll_timeout(owes_answer() ? next_watch_ : never));
  executor_.woke_up();
  const auto& [client, outcomes, daemon, life] = watched;
  if (outcomes.revents != 0) executor_.doorbell().clear();
  if (daemon.revents != 0) {
    status_.doorbell.clear();
    status_.throw_if_asked_to_end();
  }
  if (life.revents != 0) {
    send_outcomes();
    blame(oldest_pending_,
          {ErrorKind::device, fmt::format("the executor for {} crashed ({}); the next job gets a new one",
                                          device_.name(), executor_.end())});
  }
  if ((client.revents & POLLRDHUP) != 0) fail(ErrorKind::lost, "the client left");
  if ((client.revents & POLLIN) != 0) stream_.receive();
}

}  // namespace clpool
