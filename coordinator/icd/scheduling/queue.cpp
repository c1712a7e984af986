#include "coordinator/icd/scheduling/queue.hpp"

#include "coordinator/icd/scheduling/tender.hpp"

namespace clpool::icd {
namespace {

struct HoldingQueues : std::vector<std::shared_ptr<CommandQueue>> {};

bool is_read(cl_command_type type) {
  return type == CL_COMMAND_READ_BUFFER || type == CL_COMMAND_READ_BUFFER_RECT || type == CL_COMMAND_MAP_BUFFER ||
         type == CL_COMMAND_READ_IMAGE || type == CL_COMMAND_MAP_IMAGE;
}

void require_success(cl_int status) { require(status == CL_SUCCESS, status); }

/// Whether the stream's next command would run after that batch, if there is one.
bool is_behind(const Stream& stream, const std::shared_ptr<Batch>& batch) {
  return !batch || batch->stream == &stream || batch->status == CL_COMPLETE;
}

bool is_met(const EventObject& event, const Stream& stream) {
  return event.batch ? is_behind(stream, event.batch) : event.status() == CL_COMPLETE;
}

bool bring_in(Uses uses, Stream& stream) {
  bool all_here = true;
  for (const Use& use : uses) all_here &= use.kind == Use::replaces_all || use.memory->contents->bring_to(stream);
  return all_here;
}

}  // namespace

std::shared_ptr<EventObject> CommandQueue::new_event(cl_command_type type, cl_ulong queued) {
  auto event = std::make_shared<EventObject>();
  event->context = context;
  event->queue = shared_from_this();
  event->type = type;
  event->own_status = CL_QUEUED;
  event->queued = queued;
  return event;
}

bool CommandQueue::admit(const Command& command) {
  Stream& stream = *command.stream;
  bool ready = held_.empty() && is_behind(stream, last_batch_);
  for (cl_event handle : command.events.awaited()) {
    const EventObject& event = EventObject::from(handle, CL_INVALID_EVENT_WAIT_LIST);
    require(event.context == context, CL_INVALID_CONTEXT);
    ready &= is_met(event, stream);
  }
  require_success(stream.failure());
  return ready && bring_in(command.uses, stream);
}

void CommandQueue::note_issued(const Command& command, EventObject* event) {
  Stream& stream = *command.stream;
  const Kernel* kernel = command.kernel;
  if (last_batch_ != stream.open()) last_batch_ = stream.open();
  Batch& batch = *last_batch_;
  const std::uint32_t index = stream.list().size() - 1;
  batch.timed |= profiles();
  batch.may_be_awaited |= !command.returns_early;
  if (kernel != nullptr && (batch.launches.empty() || batch.launches.back().kernel.state() != kernel->state()))
    batch.launches.push_back({index, *kernel});
  if (command.kept) batch.kept.push_back(command.kept);
  // The caller of a blocking command waits for it anyway.
  if (!command.blocking && !command.transfer.empty()) {
    batch.transfers.push_back(command.transfer);
    last_transfer_ = last_batch_;
  }
  for (const Use& use : command.uses) {
    if (use.kind != Use::reads) use.memory->contents->written_by(stream);
    batch.kept.push_back(use.memory);
  }
  if (event == nullptr) return;
  event->batch = last_batch_;
  event->command = index;
}

void CommandQueue::conclude(const Command& command, cl_ulong queued) {
  const auto event = command.events.made != nullptr ? new_event(command.type, queued) : nullptr;
  Stream& stream = *command.stream;
  note_issued(command, event.get());
  if (command.blocking && !command.returns_early) {
    const auto self = shared_from_this();
    const auto batch = last_batch_;
    stream.wait(batch);
    require_success(batch->status);
  } else if (event && is_read(command.type)) {
    // The program will wait for these bytes, and should not have to wait for the commands that follow.
    stream.submit();
  } else {
    stream.add_weight(command.weight);
  }
  if (event) *command.events.made = event->hand_out();
}

void CommandQueue::enqueue(const Command& command) {
  enqueue(command, [](List& list, Uses) { list.barrier(); });
}

void CommandQueue::hold(const Command& command, std::function<void(List&, Uses)> record) {
  // Its faults are the caller's to hear of now.
  List trial = command.stream->link->session.list();
  record(trial, command.uses);

  const auto event = new_event(command.type, host_time());
  Held held{event,
            {},
            {command.uses.begin(), command.uses.end()},
            {},
            std::move(record),
            command.transfer,
            command.kept,
            command.stream};
  if (command.kernel != nullptr) held.kernel = *command.kernel;
  for (cl_event handle : command.events.awaited()) held.waits.push_back(EventObject::from(handle).shared_from_this());
  if (held_.empty()) per_process<HoldingQueues>().push_back(shared_from_this());
  held_.push_back(std::move(held));
  issue_held();
  if (command.blocking) require_success(event->wait());
  if (command.events.made != nullptr) *command.events.made = event->hand_out();
}

bool CommandQueue::try_issue(Held& held) {
  constexpr cl_int cancelled = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  EventObject& event = *held.event;
  Stream& stream = *held.stream;
  for (const auto& awaited : held.waits) {
    if (awaited->status() < 0) {
      // The program may cancel commands with a user event and go on. A device's failure spreads.
      if (awaited->queue && awaited->status() != cancelled) stream.fail(awaited->status());
      event.own_status = cancelled;
      return true;
    }
    if (!is_behind(stream, awaited->batch)) awaited->batch->stream->watch(*awaited->batch);
  }
  if (!is_behind(stream, last_batch_)) last_batch_->stream->watch(*last_batch_);
  try {
    if (stream.failure() == CL_SUCCESS && is_behind(stream, last_batch_) &&
        std::ranges::all_of(held.waits, [&](const auto& awaited) { return is_met(*awaited, stream); }) &&
        bring_in(held.uses, stream)) {
      stream.open();
      held.record(stream.list(), held.uses);
      const Kernel* kernel = held.kernel ? &*held.kernel : nullptr;
      note_issued(
          {.uses = held.uses, .kernel = kernel, .transfer = held.transfer, .kept = held.kept, .stream = &stream},
          &event);
      return true;
    }
  } catch (...) {
    stream.fail(current_status());
  }
  if (stream.failure() != CL_SUCCESS) event.own_status = stream.failure();
  return stream.failure() != CL_SUCCESS;
}

bool CommandQueue::issue_own_held() {
  const std::size_t before = held_.size();
  for (auto held = held_.begin(); held != held_.end();) {
    const cl_command_type type = held->event->type;
    const bool follows_all = held->waits.empty() && (type == CL_COMMAND_MARKER || type == CL_COMMAND_BARRIER);
    if ((!follows_all || held == held_.begin()) && try_issue(*held)) {
      held = held_.erase(held);
    } else if (in_order() || type == CL_COMMAND_BARRIER) {
      break;
    } else {
      ++held;
    }
  }
  if (held_.size() == before) return false;
  // The program may have flushed while they were held.
  flush();
  return true;
}

void CommandQueue::issue_held() {
  auto& queues = per_process<HoldingQueues>();
  const auto issue = [](const auto& queue) { return queue->issue_own_held(); };
  bool moved = false;
  while (std::ranges::count_if(queues, issue) > 0) moved = true;
  if (!moved) return;
  std::erase_if(queues, [](const auto& queue) { return queue->held_.empty(); });
  announce_change();
  wake_tender();
}

bool CommandQueue::any_held(const std::function<bool(const Held&)>& test) {
  return std::ranges::any_of(per_process<HoldingQueues>(),
                             [&](const auto& queue) { return std::ranges::any_of(queue->held_, test); });
}

bool CommandQueue::holds_use_of(const Contents& contents) {
  return any_held([&](const Held& held) {
    return std::ranges::any_of(held.uses, [&](const Use& use) { return use.memory->contents.get() == &contents; });
  });
}

bool CommandQueue::holds_transfer(const HostSpan& memory) {
  return any_held([&](const Held& held) { return held.transfer.overlaps(memory); });
}

void CommandQueue::on_release(bool last) {
  flush();
  if (!last) return;
  std::erase(context->queues, this);
  if (const auto batch = last_transfer_) batch->stream->wait(batch);
}

bool CommandQueue::may_return_early(const Command& write) const {
  constexpr std::uint64_t most_copied_bytes = 64U << 10U;
  return write.blocking && write.weight > 0 && write.weight <= most_copied_bytes && write.events.count == 0 &&
         write.events.made == nullptr && per_process<HoldingQueues>().empty() &&
         std::ranges::none_of(context->all_streams(), [](const auto& stream) { return stream->may_be_awaited(); });
}

void CommandQueue::flush() const {
  if (last_batch_) last_batch_->stream->submit();
}

void CommandQueue::finish() {
  const auto self = shared_from_this();
  std::vector<std::shared_ptr<EventObject>> held;
  for (const Held& each : held_) held.push_back(each.event);
  if (!held.empty()) flush();
  for (const auto& event : held) event->wait();
  if (const auto batch = last_batch_) batch->stream->wait(batch);
  require_success(first_stream.failure());
}

}  // namespace clpool::icd
