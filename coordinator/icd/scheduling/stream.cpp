#include "coordinator/icd/scheduling/stream.hpp"

#include <algorithm>
#include <utility>

#include "coordinator/icd/scheduling/tender.hpp"

namespace clpool::icd {
namespace {

constexpr std::uint32_t full_batch_commands = 64;
constexpr std::uint64_t full_batch_weight = 256U << 10U;
/// A stream in steady use stays with the driver's thread, so that a command need not wake it.
constexpr int looks_before_rest = 8;

}  // namespace

cl_ulong host_time() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

Stream::Stream(PoolDevice& pool_device, std::shared_ptr<Link> own_link, std::size_t place_in_context,
               std::shared_ptr<Reporter> reporter, const Stream* sibling)
    : device(pool_device),
      place(place_in_context),
      link(std::move(own_link)),
      reporter_(std::move(reporter)),
      shared_(sibling != nullptr ? sibling->shared_ : std::make_shared<Shared>()),
      queue_(link->session.new_queue()),
      list_(link->session.list()) {
  shared_->streams.push_back(this);
}

Stream::~Stream() {
  std::erase(shared_->streams, this);
  if (failure() != CL_SUCCESS) queue_.acknowledge();
}

const std::shared_ptr<Batch>& Stream::open() {
  if (open_) return open_;
  if (!tended_) start_tending(shared_from_this());
  tended_ = true;
  quiet_looks_ = 0;
  return open_ = std::make_shared<Batch>(this);
}

void Stream::add_weight(std::uint64_t weight) {
  weight_ += std::min(weight, full_batch_weight);
  if (weight_ >= full_batch_weight || list_.size() >= full_batch_commands) submit();
}

void Stream::submit() {
  if (!open_) return;
  if (open_->timed) {
    list_.timed();
    open_->submitted = host_time();
  }
  open_->released = link->released;
  open_->future = queue_.submit(list_);
  open_->status = CL_SUBMITTED;
  submitted_.push_back(std::move(open_));
  weight_ = 0;
}

void Stream::wait(const std::shared_ptr<Batch>& batch) {
  if (batch == open_) submit();
  if (batch->ended()) return;
  const Future future = *batch->future;
  ++waiters_;
  {
    const Unlocked unlocked;
    future.wait();
  }
  --waiters_;
  while (!batch->ended()) end_oldest();
}

bool Stream::may_be_awaited() const {
  return (open_ && open_->may_be_awaited) || std::ranges::any_of(submitted_, &Batch::may_be_awaited);
}

void Stream::drain(std::size_t leaving) {
  submit();
  if (submitted_.size() > leaving) wait(std::shared_ptr(submitted_[submitted_.size() - 1 - leaving]));
}

bool Stream::drain_within(std::chrono::milliseconds time) {
  submit();
  if (submitted_.empty()) return true;
  const Future last = *submitted_.back()->future;
  const Unlocked unlocked;
  return last.wait_for(time);
}

std::shared_ptr<Batch> Stream::last_transfer(const HostSpan& memory) const {
  const auto has_one = [&](const std::shared_ptr<Batch>& batch) {
    return std::ranges::any_of(batch->transfers, [&](const HostSpan& span) { return span.overlaps(memory); });
  };
  if (open_ && has_one(open_)) return open_;
  const auto found = std::find_if(submitted_.rbegin(), submitted_.rend(), has_one);
  return found != submitted_.rend() ? *found : nullptr;
}

void Stream::poll(const Batch& batch) {
  if (&batch == open_.get()) submit();
  if (!batch.ended()) end_ready();
}

void Stream::watch(Batch& batch) {
  if (&batch == open_.get()) submit();
  if (batch.ended() || std::exchange(batch.watched, true)) return;
  ++watched_;
  batch.future->then([](const Report&) { wake_tender(); });
}

bool Stream::tend() {
  if (quiet_looks_ > 0) submit();
  quiet_looks_ = std::min(quiet_looks_ + 1, looks_before_rest);
  // A waiting caller drives the connection faster alone.
  if (waiters_ == 0 || watched_ > 0) end_ready();
  return tended_ = is_busy() || quiet_looks_ < looks_before_rest;
}

void Stream::fail(cl_int status) {
  if (failure() == CL_SUCCESS) shared_->failure = status;
}

void Stream::end_ready() {
  while (!submitted_.empty() && submitted_.front()->future->ready()) end_oldest();
}

void Stream::end_oldest() {
  const auto batch = std::move(submitted_.front());
  submitted_.pop_front();
  const Report& report = batch->future->wait();
  if (!report.printed.empty()) {
    std::fwrite(report.printed.data(), 1, report.printed.size(), stdout);
    std::fflush(stdout);
  }
  report_warnings(*batch, report);
  if (report.error) {
    const ErrorKind kind = report.error->kind();
    if (failure() == CL_SUCCESS) reporter_->report(report.error->what());
    fail(kind == ErrorKind::out_of_memory ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_OUT_OF_RESOURCES);
    link->suspect = true;
  } else if (batch->timed) {
    set_timings(*batch, report);
  }
  link->freed = std::max(link->freed, batch->released);
  batch->status = report.error ? failure() : CL_COMPLETE;
  watched_ -= batch->watched ? 1 : 0;
  batch->future.reset();
  batch->kept.clear();
  batch->transfers.clear();
  batch->launches.clear();
}

void Stream::report_warnings(const Batch& batch, const Report& report) {
  for (const Warning& warning : report.warnings) {
    const auto after = std::ranges::upper_bound(batch.launches, warning.command, {}, &Batch::Launch::first_command);
    const std::string digest = after != batch.launches.begin() ? std::prev(after)->kernel.signature().digest : "";
    reporter_->report_once(digest + warning.kernel, warning.message);
  }
}

void Stream::set_timings(Batch& batch, const Report& report) {
  const std::chrono::nanoseconds submitted(batch.submitted);
  last_end_ = std::max(last_end_, submitted);
  batch.timings = report.timings;
  for (Timing& timing : batch.timings) {
    if (timing.end.count() == 0) {
      timing = {last_end_, last_end_};
      continue;
    }
    // Nothing starts before it is submitted, so the largest such difference is the nearest to the true offset.
    const auto least = submitted - timing.start;
    clock_offset_ = std::max(clock_offset_.value_or(least), least);
    timing = {timing.start + *clock_offset_, timing.end + *clock_offset_};
    last_end_ = timing.end;
  }
}

}  // namespace clpool::icd
