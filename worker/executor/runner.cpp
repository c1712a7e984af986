#include "worker/executor/runner.hpp"

#include <algorithm>

#include "common/transport/frame.hpp"
#include "common/validation/dispatch_rules.hpp"
#include "common/validation/validator.hpp"
#include "worker/executor/printed.hpp"

namespace clpool {

Runner::Runner(const FoundDevice& device, const cl::Context& context, SharedArea& area, Programs& programs)
    : area_(area),
      programs_(programs),
      doorbell_(Fd(doorbell_fd)),
      timeline_(context, device.handle, area),
      buffers_(context, timeline_, device.description.kind() == wire::Device::CPU),
      faults_(buffers_, timeline_, area),
      transfers_(area, timeline_, buffers_),
      parcels_(area, timeline_, buffers_),
      kept_(context, device.handle, timeline_, buffers_),
      launcher_(context, device.description, area, timeline_, buffers_, programs, faults_) {}

void Runner::run() {
  for (std::uint64_t list = 0;; ++list) {
    // A list that is kept out of the device's queue can still be cancelled at no cost.
    timeline_.wait_until([&] { return area_.submitted > list && !timeline_.may_take_long(); });
    place_.list = list;
    area_.started = list + 1;
    take_list(area_.slot(list));
    timeline_.retire();
  }
}

const wire::CommandList& Runner::parse_list(const ListSlot& slot, MessageScratch& scratch) {
  const auto& ring = slot.early ? area_.early_lists : area_.staging.lists;
  return scratch.parse<wire::Request>(std::span(ring).subspan(slot.offset, slot.request_size)).list();
}

void Runner::take_list(ListSlot& slot) {
  wire::Outcome& outcome = unfinished_.emplace_back().outcome;
  transfers_.begin_list(slot);
  parcels_.begin_list(slot);
  dispatches_ = 0;
  if (slot.action == ListSlot::reset) reset_session();
  if (slot.action == ListSlot::run) {
    if (slot.early) {
      std::copy_n(area_.early_lists.data() + slot.payload_offset(), slot.payload_size,
                  area_.staging.lists.data() + slot.payload_offset());
    }
    const wire::CommandList& list = parse_list(slot, scratch_);
    try {
      run_list(list, slot);
    } catch (const Error& error) {
      if (!outcome.has_failure()) to_wire(error, *outcome.mutable_failure());
      let_go(list);
    }
  }
  timeline_.time_into(nullptr);
  if (faults_.any_lent() && area_.submitted == place_.list + 1) timeline_.expect_mark();
  faults_.collect();
  transfers_.end_list();
  parcels_.end_list();
  if (launcher_.may_have_printed()) {
    timeline_.finish();
    outcome.set_printed(take_printed());
  }
  timeline_.then([this] { complete_oldest(); });
}

void Runner::foresee(const Commands& commands) {
  for (const wire::Command& command : commands) {
    if (command.has_dispatch()) launcher_.foresee(command.dispatch());
    if (command.has_record()) foresee(command.record().commands());
  }
}

void Runner::look_ahead() {
  for (lists_foreseen_ = std::max(lists_foreseen_, place_.list); lists_foreseen_ < area_.submitted; ++lists_foreseen_) {
    const ListSlot& slot = area_.slot(lists_foreseen_);
    if (slot.action == ListSlot::reset) return;
    if (slot.action == ListSlot::run && !slot.cancelled) foresee(parse_list(slot, scratch_ahead_).commands());
  }
}

void Runner::run_list(const wire::CommandList& list, const ListSlot& slot) {
  Unfinished& unfinished = unfinished_.back();
  unfinished.queue = list.queue();
  if (list.acknowledge()) last_acknowledgement_ = place_.list;
  if (slot.cancelled) fail(ErrorKind::cancelled, "the list was cancelled before it started");
  if (list.queue() != 0) timeline_.use_profiling(list.timed());
  const bool timed = list.timed() && list.queue() != 0;
  if (timed) unfinished.events.resize(static_cast<std::size_t>(list.commands_size()));
  for (int i = 0; i < list.commands_size(); ++i) {
    place_.command = list.first_index() + static_cast<std::uint32_t>(i);
    place_.recorded.reset();
    place_.ends_batch = i + 1 == list.commands_size() && area_.submitted == place_.list + 1;
    if (timed) timeline_.time_into(&unfinished.events[static_cast<std::size_t>(i)]);
    try {
      run_command(list.commands(i));
    } catch (const Error& error) {
      throw at_command(error, list.commands(i), place_.command);
    }
  }
}

void Runner::stop_if_cancelled() const {
  if (area_.slot(place_.list).cancelled.load(std::memory_order_relaxed))
    fail(ErrorKind::cancelled, "the list was cancelled while it ran");
}

/// The daemon counts what a list releases as free, even if the list fails first.
void Runner::let_go(const wire::CommandList& list) {
  for (const auto& command : list.commands()) {
    if (command.has_release() || command.has_forget()) run_command(command);
  }
}

void Runner::run_command(const wire::Command& command) {
  area_.progress.step();
  wire::visit_command(command, [this](const auto& kind) { execute(kind); });
}

void Runner::complete_oldest() {
  Unfinished& oldest = unfinished_.front();
  for (const auto& events : oldest.events) {
    oldest.outcome.add_timings(events.empty() ? 0 : events.front().getProfilingInfo<CL_PROFILING_COMMAND_START>());
    oldest.outcome.add_timings(events.empty() ? 0 : events.back().getProfilingInfo<CL_PROFILING_COMMAND_END>());
  }
  if (oldest.outcome.has_failure() && oldest.queue != 0) {
    last_failure_ = area_.completed;
    failed_queue_ = oldest.queue;
  }
  const bool has_outcome = oldest.outcome.ByteSizeLong() > 0;
  area_.slot(area_.completed).has_outcome.store(has_outcome, std::memory_order_relaxed);
  area_.dispatches_done.store(0, std::memory_order_relaxed);
  ++area_.completed;
  if (area_.daemon_asleep && area_.daemon_asleep.exchange(false)) doorbell_.ring();
  // Only now, as a long message waits for the daemon to read it.
  if (has_outcome) send_message(outcomes_fd, oldest.outcome, never);
  unfinished_.pop_front();
}

void Runner::reset_session() {
  timeline_.drain();
  buffers_.release_all();
  programs_.forget_all();
  recordings_.clear();
  transfers_.reset();
  parcels_.reset();
  failed_queue_ = 0;
}

void Runner::for_each_placed(const auto& command, auto use) {
  for_each_use(command, [&](RangeUse range) {
    if (range.box) range.place_in(buffers_.at(range.buffer).image);
    use(range);
  });
}

void Runner::transfer(const auto& command) {
  if (place_.ends_batch && !faults_.any_lent()) timeline_.expect_mark();
  for_each_placed(command, [&](const RangeUse& use) { transfers_.transfer(use); });
}

void Runner::copy_between(const auto& command) {
  RangeUse source;
  RangeUse target;
  for_each_placed(command, [&](const RangeUse& use) { (use.writes() ? target : source) = use; });
  buffers_.copy(buffers_.at(source.buffer), source.block, buffers_.at(target.buffer), target.block);
}

std::function<bool()> Runner::spoiled() {
  return [this, &list = unfinished_.back(), since = last_acknowledgement_] {
    return list.outcome.has_failure() || (list.queue != 0 && list.queue == failed_queue_ && last_failure_ >= since);
  };
}

void Runner::take_in(const auto& command) {
  for_each_use(command, [&](const RangeUse& use) { parcels_.fetch(use, spoiled()); });
}

void Runner::execute(const wire::Offer& offer) {
  // What a kernel of this list has spoiled must not leave.
  faults_.collect();
  for_each_use(offer, [&](const RangeUse& use) { parcels_.offer(use, spoiled()); });
}

void Runner::execute(const wire::Fetch& fetch) { take_in(fetch); }
void Runner::execute(const wire::Restore& restore) { take_in(restore); }
void Runner::execute(const wire::Create& create) {
  kept_.make_room(create.size());
  buffers_.create(create.buffer(), create.size(), from_wire(create.image()));
}

void Runner::execute(const wire::Release& release) { buffers_.release(release.buffer()); }
void Runner::execute(const wire::Write& write) { transfer(write); }
void Runner::execute(const wire::Read& read) { transfer(read); }
void Runner::execute(const wire::WriteRect& write) { transfer(write); }
void Runner::execute(const wire::ReadRect& read) { transfer(read); }
void Runner::execute(const wire::Copy& copy) { copy_between(copy); }
void Runner::execute(const wire::CopyRect& copy) { copy_between(copy); }
void Runner::execute(const wire::WriteImage& write) { transfer(write); }
void Runner::execute(const wire::ReadImage& read) { transfer(read); }
void Runner::execute(const wire::CopyImageToBuffer& copy) { copy_between(copy); }
void Runner::execute(const wire::CopyBufferToImage& copy) { copy_between(copy); }
void Runner::execute(const wire::FillImage& fill) {
  for_each_placed(fill,
                  [&](const RangeUse& use) { buffers_.fill_pixels(buffers_.at(use.buffer), use.block, fill.pixel()); });
}
void Runner::execute(const wire::Discard& discard) {
  buffers_.zero(buffers_.at(discard.buffer()), discard.offset(), discard.length());
}
void Runner::execute(const wire::Fill& fill) {
  buffers_.fill(buffers_.at(fill.buffer()), fill.offset(), fill.length(), fill.pattern());
}
void Runner::execute(const wire::RecordList& record) { recordings_[record.recording()] = record; }

void Runner::execute(const wire::Update& update) {
  // Only commands on the device hold back the steps that wait for it.
  if (update.length() == 0) return;
  // The message is gone before the device reads the bytes.
  const auto data = std::make_shared<const std::string>(update.data());
  buffers_.write(buffers_.at(update.buffer()), Block{update.offset(), update.length()}, 0,
                 std::as_bytes(std::span(*data)));
  timeline_.then([data] {});
}

void Runner::execute(const wire::Dispatch& dispatch) {
  timeline_.await_short_backlog();
  stop_if_cancelled();
  const auto compiling = area_.progress.while_compiling();
  launcher_.launch(dispatch, place_, unfinished_.back().outcome, [this] {
    stop_if_cancelled();
    look_ahead();
  });
  timeline_.then([this, done = ++dispatches_] { area_.dispatches_done.store(done, std::memory_order_relaxed); });
}

/// Each dispatch has a deadline of its own. A replay that has none counts as one dispatch.
Deadline Runner::deadline_of_replay(const wire::RecordList& record) {
  if (std::ranges::any_of(record.commands(), &wire::Command::has_dispatch)) return never;
  timeline_.drain();
  return Clock::now() + std::chrono::milliseconds(area_.max_timeout_ms);
}

void Runner::execute(const wire::Replay& replay) {
  const auto recording = recordings_.find(replay.recording());
  if (recording == recordings_.end())
    fail(ErrorKind::bad_handle, "the list that was to make recording {} has failed", replay.recording());
  const wire::RecordList& record = recording->second;
  if (record.commands().empty()) return;
  const auto changed = changed_dispatches(record, replay);
  const Deadline deadline = deadline_of_replay(record);
  place_.ends_batch = false;
  for (std::uint64_t time = 0; time < replay.times(); ++time) {
    stop_if_cancelled();
    auto change = changed.begin();
    for (int i = 0; i < record.commands_size(); ++i) {
      if (deadline != never && Clock::now() >= deadline) {
        fail(ErrorKind::timeout,
             "it has no dispatch, and ran past the deadline of {} s that the worker's owner sets; repeat it less often",
             area_.max_timeout_ms / 1000);
      }
      place_.recorded = static_cast<std::uint32_t>(i);
      if (change != changed.end() && change->first == place_.recorded) {
        execute((change++)->second);
      } else {
        run_command(record.commands(i));
      }
    }
    timeline_.retire();
  }
}

void Runner::execute(const wire::Forget& forget) {
  recordings_.erase(forget.id());
  programs_.forget(forget.id());
}

}  // namespace clpool
