#include "coordinator/client/connection.hpp"

#include <poll.h>

#include "common/base/text.hpp"
#include "coordinator/model/from_wire.hpp"
#include "coordinator/trace/spans.hpp"

namespace clpool::client {
namespace {

/// Submits that follow each other more closely than this share a system call.
constexpr std::chrono::microseconds send_interval{30};
constexpr std::size_t worth_sending = 32U << 10U;
/// The session's own thread steps in when the callers have left it alone for this long.
constexpr std::chrono::milliseconds neglect{1};
/// It looks that often while the session is in use, so that a submit need not wake it.
constexpr std::chrono::milliseconds in_use{20};
constexpr std::size_t max_backlog = 4096;

wire::SessionAddress address_of(const Greeted& greeted) {
  wire::SessionAddress address;
  address.set_worker(greeted.stream.peer_key());
  address.set_session(greeted.welcome.session().id());
  return address;
}

/// On a fast link. None if the wait is so long that a wake-up adds little, or if the transfers need the core.
std::chrono::nanoseconds time_to_move(std::uint64_t bytes) {
  constexpr std::uint64_t longest_worth_spinning = 4U << 20U;
  constexpr std::uint64_t bytes_per_nanosecond = 2;
  static const bool has_spare_cores = std::thread::hardware_concurrency() > max_lanes;
  return std::chrono::nanoseconds(has_spare_cores && bytes <= longest_worth_spinning ? bytes / bytes_per_nanosecond
                                                                                     : 0);
}

Error inherited_session() {
  return {ErrorKind::lost, "this session belongs to the process that forked this one; connect again in the child"};
}

/// Completes the segment's request, which so far has only commands.
void add_list_fields(Segment& segment, std::uint32_t queue, Draft& draft) {
  auto& request = thread_scratch().make<wire::Request>();
  wire::CommandList& list = *request.mutable_list();
  list.set_queue(segment.queue = queue);
  list.set_first_index(segment.first_index);
  list.set_timed(draft.timed || is_traced());
  list.set_acknowledge(draft.acknowledge);
  list.set_result_bytes(static_cast<std::uint32_t>(segment.result_bytes));
  list.set_upload_chunks(segment.upload_chunks);
  list.set_download_chunks(segment.download_chunks);
  for (const KernelId& kernel : std::exchange(draft.later_kernels, {})) {
    auto& use = *list.add_later_kernels();
    use.set_program(kernel.program);
    use.set_kernel(kernel.index);
  }
  request.AppendToString(&segment.request);
}

}  // namespace

std::shared_ptr<Connection> Connection::open(Dialer dial, const Device& device) {
  const trace::Wait waiting(trace::Awaited::session);
  wire::Hello hello;
  hello.mutable_session()->set_device(device.index);
  hello.mutable_session()->set_emulate_f64(device.emulates_f64);
  hello.mutable_session()->set_packs(true);
  Greeted greeted = dial(hello);
  if (device.emulates_f64 && !greeted.welcome.session().device().emulates_f64())
    throw Error(ErrorKind::unsupported, "its release of clpool cannot emulate doubles").within(device.node);
  auto connection = std::make_shared<Connection>(std::move(greeted), std::move(dial), device.node);
  const std::lock_guard lock(connection->mutex_);
  connection->background_ = std::thread([connection] { connection->run_in_background(); });
  return connection;
}

Connection::Connection(Greeted greeted, Dialer dial, const std::string& node)
    : wire_device_(std::make_shared<wire::Device>(greeted.welcome.session().device())),
      device_(from_wire(*wire_device_, node)),
      address_(address_of(greeted)),
      cache_limit_(greeted.welcome.session().cache_limit()),
      packs_(greeted.welcome.session().packs()),
      validator_(*wire_device_, greeted.welcome.session().memory_limit()),
      exchange_(std::move(greeted), std::move(dial), node, driver_bell_) {
  device_.memory_limit = validator_.memory_limit();
}

Connection::Lock Connection::take_lock() {
  if (mark_.is_inherited()) throw inherited_session();
  return Lock(mutex_);
}

bool Connection::end_if_inherited(Submission& submission) const {
  if (!mark_.is_inherited()) return false;
  if (!submission.done) submission.report.error = inherited_session();
  submission.done = true;
  return true;
}

void Connection::close() {
  // In a forked child, the reference of the session's thread is never dropped, so nothing is destroyed either.
  if (mark_.is_inherited()) return;
  Lock lock = take_lock();
  closing_ = true;
  exchange_.close({ErrorKind::lost, "it was closed"});
  note_endings();
  mailbox_->doorbell.ring();
  lock.unlock();
  // A listener may hold the session's last handle.
  background_.get_id() == std::this_thread::get_id() ? background_.detach() : background_.join();
}

Traffic Connection::traffic() {
  const Lock lock = take_lock();
  return exchange_.traffic();
}

void Connection::check(const wire::Command& command, std::uint32_t index, bool recorded, Tally& tally) {
  const Lock lock = take_lock();
  recorded ? validator_.check_recorded(command, index, tally) : validator_.check(command, index, tally);
}

void Connection::keep_house(const wire::Command& command, std::shared_ptr<Resource> makes) {
  wire::Request request;
  *request.mutable_list()->add_commands() = command;
  auto segment = std::make_unique<Segment>();
  segment->request = request.SerializeAsString();
  if (segment->request.size() > max_request_bytes) {
    fail(ErrorKind::limit, "a recording takes at most {} bytes, not {}; replay a shorter one many times",
         max_request_bytes, segment->request.size());
  }
  if (command.has_signal() || command.has_reset()) {
    segment->event_changes.push_back(
        {command.has_signal() ? command.signal().event() : command.reset().event(), command.has_signal()});
  } else {
    Tally tally;
    validator_.validate(request.list(), 0, tally);
  }
  segment->submission = std::make_shared<Submission>();
  segment->submission->segments_left = 1;
  segment->submission->makes = std::move(makes);
  last_tended_ = Clock::now();
  exchange_.add(std::move(segment), last_tended_);
  mailbox_->wake_if_parked();
}

void Connection::send_farewells() {
  if (!mailbox_->has_mail()) return;
  for (const auto& farewell : mailbox_->take()) keep_house(farewell);
}

void Connection::create(const std::shared_ptr<BufferState>& buffer, wire::Create create) {
  const Lock lock = take_lock();
  send_farewells();
  buffer->id = ++last_id_;
  if (create.name().empty()) create.set_name(fmt::format("buffer {}", buffer->id));
  buffer->name = printable(create.name());
  buffer->unfilled = create.size();
  create.set_buffer(buffer->id);
  wire::Command command;
  *command.mutable_create() = std::move(create);
  keep_house(command, buffer);
  buffer->farewell.mutable_release()->set_buffer(buffer->id);
  buffer->mailbox = mailbox_;
}

void Connection::create(const std::shared_ptr<RecordingState>& recording) {
  const Lock lock = take_lock();
  send_farewells();
  recording->id = ++last_id_;
  recording->record.set_recording(recording->id);
  wire::Command command;
  *command.mutable_record() = recording->record;
  keep_house(command, recording);
  recording->farewell.mutable_forget()->set_id(recording->id);
  recording->mailbox = mailbox_;
}

void Connection::create(EventState& event) {
  const Lock lock = take_lock();
  event.id = ++last_id_;
  event.connection = weak_from_this();
  event.farewell.mutable_reset()->set_event(event.id);
  event.mailbox = mailbox_;
}

wire::OpenedProgram Connection::open_program(ProgramState& program, const wire::ProgramRef& wanted) {
  Lock lock = take_lock();
  send_farewells();
  wire::OpenProgram request;
  request.set_id(program.id = ++last_id_);
  *request.mutable_program() = wanted;
  const trace::Wait waiting(trace::Awaited::build);
  const auto opening = exchange_.open_program(request);
  wait_until(lock, [&] { return opening->has_value(); });
  wire::OpenedProgram& reply = **opening;
  if (reply.has_failure()) throw from_wire(reply.failure());
  program.kernels = std::make_shared<KernelTable>(std::move(*reply.mutable_kernels()));
  validator_.add_program(program.id, program.kernels);
  program.farewell.mutable_forget()->set_id(program.id);
  program.mailbox = mailbox_;
  return std::move(reply);
}

bool Connection::look_up(const std::string& fingerprint) {
  Lock lock = take_lock();
  const trace::Wait waiting(trace::Awaited::cache);
  const auto found = exchange_.look_up(fingerprint);
  wait_until(lock, [&] { return found->has_value(); });
  return **found;
}

void Connection::cache_writes() {
  Lock lock = take_lock();
  if (!packs_ || cache_limit_ == 0 || std::exchange(caches_writes_, true)) return;
  const trace::Wait waiting(trace::Awaited::cache);
  const auto listed = exchange_.list_cached_chunks();
  wait_until(lock, [&] { return listed->has_value(); });
}

/// Weights and tables fill a buffer once and stay there. A stream rewrites its buffers, or makes and drops ever more,
/// so it soon stops being cached.
void Connection::choose_lasting_writes(Segment& segment) {
  constexpr std::uint64_t allowance_for_dropped_buffers = 256U << 20U;
  const std::uint64_t allowance = std::min(cache_limit_, validator_.memory() + allowance_for_dropped_buffers);
  for (HostRange& write : segment.writes) {
    if (!write.is_bulk() || write.bytes() > write.buffer->unfilled) continue;
    write.buffer->unfilled -= write.bytes();
    write.lasting = lasting_bytes_ + write.bytes() <= allowance;
    if (write.lasting) lasting_bytes_ += write.bytes();
  }
}

void Connection::seal(const BufferState& buffer) {
  const Lock lock = take_lock();
  validator_.take_access(buffer.id, wire::HOST_WRITE);
}

void Connection::set_event(std::uint64_t event, bool signalled) {
  wire::Command command;
  signalled ? command.mutable_signal()->set_event(event) : command.mutable_reset()->set_event(event);
  const Lock lock = take_lock();
  keep_house(command);
  send_soon(Clock::now());
}

std::shared_ptr<Submission> Connection::submit(std::uint32_t queue, Draft draft) {
  auto submission = std::make_shared<Submission>();
  submission->connection = shared_from_this();
  submission->uses = std::move(draft.uses);
  if (draft.segments.empty()) draft.segments.push_back(std::make_unique<Segment>());
  submission->segments_left = draft.segments.size();
  if (draft.timed) submission->report.timings.resize(draft.commands);
  for (auto& segment : draft.segments) {
    add_list_fields(*segment, queue, draft);
    segment->submission = submission;
    submission->dispatches += segment->dispatches;
    submission->bytes_to_move += total_bytes(segment->writes) + total_bytes(segment->reads);
  }

  Lock lock = take_lock();
  send_farewells();
  const auto now = Clock::now();
  for (auto& segment : draft.segments) {
    if (caches_writes_ && segment->upload_chunks > 0) choose_lasting_writes(*segment);
    exchange_.add(std::move(segment), now);
  }
  send_soon(now);
  if (exchange_.backlog() > max_backlog) {
    const trace::Wait waiting(trace::Awaited::credit);
    wait_until(lock, [this] { return exchange_.backlog() <= max_backlog / 2; });
  }
  return submission;
}

void Connection::wake_driver() {
  if (std::exchange(driver_asleep_, false)) driver_bell_.ring();
}

void Connection::send_soon(Deadline now) {
  last_tended_ = now;
  if (now - last_sent_ >= send_interval || exchange_.unsent_bytes() >= worth_sending || !exchange_.is_streaming()) {
    pump();
    last_sent_ = Clock::now();
  }
  // A sleeping driver has to take up what is unsent, and any new timer.
  wake_driver();
  if (!driven_) mailbox_->wake_if_parked();
}

void Connection::note_endings() {
  changed_.notify_all();
  wake_driver();
  if (!exchange_.to_announce.empty() && background_.get_id() != std::this_thread::get_id()) mailbox_->doorbell.ring();
}

bool Connection::pump() {
  const bool any_ended = exchange_.pump();
  if (any_ended) note_endings();
  return any_ended;
}

void Connection::sleep_until_due(Lock& lock, Deadline deadline) {
  TlsStream& socket = exchange_.socket();
  std::array<pollfd, 2> watched{{{socket.fd(), static_cast<short>(POLLIN | (socket.has_unsent() ? POLLOUT : 0)), 0},
                                 {driver_bell_.fd(), POLLIN, 0}}};
  const int timeout = poll_timeout(std::min(deadline, exchange_.next_timer()));
  driver_asleep_ = true;
  lock.unlock();
  ::poll(watched.data(), watched.size(), timeout);
  if (watched[1].revents != 0) driver_bell_.clear();
  lock.lock();
  driver_asleep_ = false;
}

void Connection::drive(Lock& lock, Deadline deadline, bool spin) {
  if (pump()) return;
  driven_ = true;
  // Counted, as another thread's pump may take the reply that this one waits for.
  const std::uint64_t endings = exchange_.endings();
  const auto any_ended = [&] { return pump() || exchange_.endings() != endings; };
  bool ended = false;
  if (spin) {
    const auto extra = time_to_move(exchange_.bytes_in_flight());
    const auto look = [&] {
      const Lock brief(mutex_);
      return any_ended();
    };
    lock.unlock();
    ended = spinner_.spin(look, extra);
    lock.lock();
  }
  if (!ended && !(spin && any_ended())) {
    sleep_until_due(lock, deadline);
    pump();
  }
  driven_ = false;
  changed_.notify_all();
}

bool Connection::wait_until(Lock& lock, const std::function<bool()>& done, Deadline deadline) {
  for (bool first = true; !done(); first = false) {
    if (!first && deadline != never && Clock::now() >= deadline) break;
    if (driven_) {
      if (exchange_.unsent_bytes() > 0) {
        pump();
        if (exchange_.socket().has_unsent()) wake_driver();
      }
      if (!done()) changed_.wait_until(lock, std::min(deadline, Clock::now() + std::chrono::hours(1)));
    } else {
      drive(lock, deadline, true);
    }
  }
  last_tended_ = Clock::now();
  if (exchange_.is_busy()) mailbox_->wake_if_parked();
  return done();
}

bool Connection::wait(Submission& submission, Deadline deadline) {
  if (end_if_inherited(submission)) return true;
  Lock lock = take_lock();
  if (deadline != never && deadline <= Clock::now()) {
    if (!driven_) pump();
    return submission.done;
  }
  trace::Wait waiting(trace::Awaited::results);
  return waiting.ends_with(wait_until(lock, [&] { return submission.done.load(); }, deadline));
}

void Connection::listen(const std::shared_ptr<Submission>& submission, std::function<void(const Report&)> listener) {
  if (end_if_inherited(*submission)) return listener(submission->report);
  Lock lock = take_lock();
  if (submission->done) {
    lock.unlock();
    return listener(submission->report);
  }
  if (submission->listeners.empty() && listened_to_++ == 0) mailbox_->doorbell.ring();
  submission->listeners.push_back(std::move(listener));
}

void Connection::cancel(Submission& submission) {
  if (end_if_inherited(submission)) return;
  const Lock lock = take_lock();
  if (submission.done || std::exchange(submission.cancelled, true)) return;
  exchange_.cancel(submission);
  pump();
  send_soon(Clock::now());
}

Progress Connection::progress(const Submission& submission) {
  const Lock lock = take_lock();
  return {submission.bytes_moved, submission.bytes_to_move, submission.dispatches_done, submission.dispatches};
}

void Connection::announce(Lock& lock) {
  auto ended = std::exchange(exchange_.to_announce, {});
  listened_to_ -= ended.size();
  lock.unlock();
  for (const auto& submission : ended) {
    for (const auto& listener : std::exchange(submission->listeners, {})) listener(submission->report);
  }
  ended.clear();
  lock.lock();
}

void Connection::run_in_background() {
  Lock lock = take_lock();
  while (!closing_ || !exchange_.to_announce.empty()) {
    if (!exchange_.to_announce.empty()) {
      announce(lock);
      continue;
    }
    const auto left_alone = Clock::now() - last_tended_;
    if (mailbox_->has_mail()) {
      send_farewells();
      send_soon(Clock::now());
    } else if (!driven_ && exchange_.is_busy() && (listened_to_ > 0 || left_alone >= neglect)) {
      drive(lock, Clock::now() + std::chrono::seconds(1), listened_to_ > 0);
    } else {
      const bool park = left_alone >= in_use;
      mailbox_->parked = park;
      lock.unlock();
      if (!mailbox_->has_mail() && wait_for(mailbox_->doorbell.fd(), POLLIN, park ? never : Clock::now() + neglect))
        mailbox_->doorbell.clear();
      mailbox_->parked = false;
      lock.lock();
    }
  }
}

}  // namespace clpool::client
