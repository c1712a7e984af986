#include "worker/supervisor/executor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include <cstring>
#include <utility>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/transport/descriptors.hpp"
#include "common/transport/frame.hpp"
#include "proto/executor.pb.h"
#include "worker/shared_area.hpp"

namespace clpool {
namespace {

constexpr std::chrono::minutes max_driver_build{10};
constexpr std::chrono::seconds max_outcome_delay{10};
constexpr std::chrono::milliseconds max_wind_down{500};
constexpr std::chrono::milliseconds stall_sample_period{250};

/// False if the lanes were stopped first.
bool await_value(Futex& word, std::uint32_t value, const std::atomic<bool>& stopped) {
  for (;;) {
    const std::uint32_t seen = word;
    if (stopped) return false;
    if (seen == value) return true;
    // The limit is for an executor that writes nonsense here, and so defeats `stop_lanes`.
    word.sleep_while(seen, std::chrono::milliseconds(999));
  }
}

}  // namespace

std::span<std::byte> ParcelPort::bytes(std::uint64_t parcel) const {
  return {first_byte + parcel % parcel_slots * parcel_bytes, parcel_bytes};
}

void ParcelPort::pass_turn(std::uint64_t parcel) const {
  ++ring.slot(parcel).turn;
  area.wake_executor();
}

void ParcelPort::pass_failure(std::uint64_t parcel, const Error& error) const {
  ParcelSlot& slot = ring.slot(parcel);
  slot.failed = true;
  slot.failure_kind = error.kind();
  slot.failure_size = static_cast<std::uint32_t>(
      std::string_view(error.what()).copy(reinterpret_cast<char*>(bytes(parcel).data()), parcel_bytes));
  pass_turn(parcel);
}

ParcelPort Executor::offers() const { return {*area_, area_->offers, area_->staging.offers[0].data(), offers_bell_}; }
ParcelPort Executor::fetches() const {
  return {*area_, area_->fetches, area_->staging.fetches[0].data(), fetches_bell_};
}

void Executor::Unmap::operator()(SharedArea* area) const { ::munmap(area, sizeof(SharedArea)); }

Executor::Executor(const wire::Device& device) : on_cpu_(device.kind() == wire::Device::CPU), rooms_(window_lists) {
  // Sealed, as an executor that could shrink the file could crash the daemon.
  const Fd memory(::memfd_create("clpool-shared", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || ::ftruncate(memory.get(), sizeof(SharedArea)) != 0 ||
      ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    fail_errno("cannot make an executor's shared memory");
  }
  void* mapped = ::mmap(nullptr, sizeof(SharedArea), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (mapped == MAP_FAILED) fail_errno("cannot map an executor's shared memory");
  area_.reset(static_cast<SharedArea*>(mapped));

  auto [outcomes, far_outcomes] = socket_pair();
  auto [kept, far_kept] = socket_pair();
  outcomes_ = std::move(outcomes);
  kept_ = std::make_shared<Fd>(std::move(kept));
  process_ =
      std::make_unique<Process>(helper_program("clpool-executor"),
                                Process::Options{.arguments = {"--serve", device.id()},
                                                 .extra_fds = {memory.get(), doorbell_.fd(), far_outcomes.get(),
                                                               offers_bell_.fd(), fetches_bell_.fd(), far_kept.get()}});
}

Executor::~Executor() = default;

void Executor::begin_session(std::chrono::milliseconds max_timeout) {
  area_->max_timeout_ms = static_cast<std::uint64_t>(max_timeout.count());
  first_list_ = submitted_;
  stall_ = {};
  next_download_ = 0;
  lanes_stopped_ = false;
  for (auto& slot : area_->uploads) slot.turn.store(0);
  for (auto& slot : area_->downloads) slot.turn.store(0);
  area_->offers.reset();
  area_->fetches.reset();
}

bool Executor::end_session() {
  if (submitted_ - taken_ == window_lists) return false;
  ListSlot& slot = area_->slot(submitted_);
  slot.action = ListSlot::reset;
  slot.upload_chunks = slot.download_chunks = slot.offered_parcels = slot.fetched_parcels = 0;
  rooms_[submitted_ % window_lists] = {};
  publish();
  const auto deadline = Clock::now() + max_wind_down;
  try {
    for (wire::Outcome unwanted; taken_ < submitted_; take_outcome(unwanted)) {
      if (!await_outcome(deadline)) return false;
    }
  } catch (const Error&) {
    return false;
  }
  return is_alive();
}

wire::OpenedProgram Executor::load(std::uint64_t id, const AllowedProgram& program, const std::string& kernel) {
  wire::LoadProgram request;
  request.set_kernel(kernel);
  request.set_id(id);
  request.set_build_key(program.build_key);
  *request.mutable_program() = program.compiled;
  ++load_edges_;
  const std::unique_ptr<Executor, decltype([](Executor* self) { ++self->load_edges_; })> ending(this);
  const auto deadline = Clock::now() + max_driver_build;
  send_message(process_->channel(), request, deadline);
  wire::OpenedProgram reply;
  receive_message(process_->channel(), reply, deadline);
  return reply;
}

void Executor::publish() {
  area_->slot(submitted_).cancelled.store(false, std::memory_order_relaxed);
  area_->submitted = ++submitted_;
  area_->wake_executor();
}

void Executor::submit(const ValidatedList& list, const Tally& tally, std::span<const std::byte> request,
                      std::span<const std::byte> payload) {
  const bool early = area_->ready == 0;
  auto& ring = early ? area_->early_lists : area_->staging.lists;
  const std::uint64_t cost = window_cost(request.size(), payload.size(), list.list().result_bytes());
  // Starting over whenever possible keeps to memory that is in the cache.
  if (taken_ == submitted_ || next_offset_ + cost > ring.size()) next_offset_ = 0;
  const std::uint64_t offset = std::exchange(next_offset_, next_offset_ + cost);
  const std::uint64_t payload_offset = offset + pad_to_line(request.size());
  std::ranges::copy(request, ring.data() + offset);
  std::ranges::copy(payload, ring.data() + payload_offset);
  rooms_[submitted_ % window_lists] = {payload_offset + pad_to_line(payload.size()), list.list().result_bytes()};

  ListSlot& slot = area_->slot(submitted_);
  slot.action = ListSlot::run;
  slot.early = early;
  slot.offset = static_cast<std::uint32_t>(offset);
  slot.request_size = static_cast<std::uint32_t>(request.size());
  slot.payload_size = static_cast<std::uint32_t>(payload.size());
  slot.upload_chunks = list.list().upload_chunks();
  slot.download_chunks = list.list().download_chunks();
  slot.offered_parcels = tally.offered_parcels;
  slot.fetched_parcels = tally.fetched_parcels;
  publish();
}

void Executor::expect_list() { area_->wake_executor(); }

void Executor::skip(const wire::CommandList& list) {
  rooms_[submitted_ % window_lists] = {};
  ListSlot& slot = area_->slot(submitted_);
  slot.action = ListSlot::skip;
  slot.upload_chunks = list.upload_chunks();
  slot.download_chunks = list.download_chunks();
  slot.offered_parcels = slot.fetched_parcels = 0;
  publish();
}

void Executor::cancel(std::uint64_t list) { area_->slot(first_list_ + list).cancelled = true; }
bool Executor::has_started(std::uint64_t list) const { return area_->started > first_list_ + list; }
bool Executor::has_outcome() const { return taken_ < submitted_ && taken_ < area_->completed; }
std::uint64_t Executor::dispatches_done() const { return area_->dispatches_done; }

std::span<const std::byte> Executor::take_outcome(wire::Outcome& outcome) {
  if (area_->slot(taken_).has_outcome) receive_message(outcomes_.get(), outcome, Clock::now() + max_outcome_delay);
  const Room& room = rooms_[taken_++ % window_lists];
  return std::span(area_->staging.lists).subspan(room.results_offset, room.result_bytes);
}

std::optional<Executor::Overdue> Executor::overdue() const {
  const Watch& watch = area_->watch;
  const std::int64_t deadline = watch.deadline;
  if (deadline == 0 || Clock::now().time_since_epoch().count() < deadline) return {};
  const Overdue found{watch.list - first_list_, watch.command, {watch.program, watch.kernel}, watch.timeout_ms};
  return watch.deadline == deadline ? std::optional(found) : std::nullopt;
}

StallTimer::Task Executor::task() const {
  using enum StallTimer::Task;
  if (area_->ready == 0) return starting;
  const auto stalled = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - last_progress_);
  const bool may_be_blocked_by_kernel =
      area_->executor_asleep == 0 && std::cmp_less(stalled.count(), area_->progress.queued_budget_ms.load());
  if (area_->watch.deadline != 0 || may_be_blocked_by_kernel) return on_cpu_ ? cpu_kernel : gpu_kernel;
  return load_edges_ % 2 == 1 || area_->progress.compiling ? building : commands;
}

std::optional<std::string> Executor::stuck(const std::function<bool()>& device_is_taken) {
  const auto now = Clock::now();
  // A build has a thread of its own, so the lists' progress says nothing about it.
  const std::uint64_t edges = load_edges_;
  const bool loading = edges % 2 == 1;
  const std::pair progress(edges, loading ? 0 : area_->progress.steps + area_->completed);
  if (std::exchange(seen_progress_, progress) != progress || (!loading && taken_ == submitted_)) {
    stall_ = {};
    last_progress_ = now;
    next_sample_ = now + stall_sample_period;
  }
  const bool late = overdue().has_value();
  if (now < next_sample_ && !late) return {};
  next_sample_ = now + stall_sample_period;
  // A GPU that cannot interrupt another session's kernel makes this one wait.
  const auto doing = !on_cpu_ && device_is_taken() ? StallTimer::Task::gpu_kernel : task();
  auto how = stall_.add(ProcessSample::of(process_->pid()), doing, now);
  // If it only waits for bytes from the network, it answers with a step.
  area_->wake_executor();
  if (!how && late && stall_.rules_out_kernel(doing)) how = "it was doing nothing when a dispatch's deadline came";
  return how;
}

bool Executor::in_long_dispatch() const {
  return area_->watch.deadline != 0 && Clock::now() - last_progress_ > stall_sample_period;
}

bool Executor::prepare_to_sleep() {
  area_->daemon_asleep = true;
  if (!has_outcome()) return true;
  woke_up();
  return false;
}

bool Executor::await_outcome(Deadline deadline) {
  while (prepare_to_sleep()) {
    std::array<pollfd, 2> watched{{{doorbell_.fd(), POLLIN, 0}, {life_fd(), POLLRDHUP, 0}}};
    ::poll(watched.data(), watched.size(), poll_timeout(deadline));
    doorbell_.clear();
    if (watched[1].revents != 0 || Clock::now() >= deadline) return has_outcome();
  }
  return true;
}

void Executor::woke_up() { area_->daemon_asleep = false; }

bool Executor::is_alive() const {
  return !wait_for(life_fd(), POLLRDHUP, Clock::now()) && !is_stopped(process_->pid());
}

std::string Executor::end() {
  const std::string ending = process_->end();
  const auto& words = area_->last_words;
  return words[0] != '\0' ? printable({words.data(), ::strnlen(words.data(), words.size())}) : ending;
}

bool Executor::put_upload(std::uint64_t number, std::uint32_t length,
                          const std::function<bool(std::span<std::byte>)>& fill) {
  if (!await_value(area_->ready, 1, lanes_stopped_)) return false;
  ChunkSlot& slot = area_->uploads[number % chunk_slots];
  if (!await_value(slot.turn, ChunkSlot::empty_for(number), lanes_stopped_)) return false;
  if (!fill(std::span(area_->staging.uploads[number % chunk_slots]).first(length))) return true;
  slot.length = length;
  ++slot.turn;
  area_->wake_executor();
  return true;
}

bool Executor::take_download(const std::function<void(std::uint64_t, std::span<const std::byte>)>& use) {
  const std::uint64_t number = next_download_++;
  ChunkSlot& slot = area_->downloads[number % chunk_slots];
  if (!await_value(slot.turn, ChunkSlot::full_with(number), lanes_stopped_)) return false;
  const std::uint64_t length = std::min<std::uint64_t>(slot.length, max_chunk);
  use(number, std::span(area_->staging.downloads[number % chunk_slots]).first(length));
  ++slot.turn;
  area_->wake_executor();
  return true;
}

void Executor::stop_lanes() {
  lanes_stopped_ = true;
  area_->ready.wake_all();
  // Changing each word too stops a lane that is just about to sleep. No turn of the session can have that value.
  constexpr std::uint32_t far_away = 1U << 31U;
  for (auto* slots : {&area_->uploads, &area_->downloads}) {
    for (auto& slot : *slots) {
      slot.turn += far_away;
      slot.turn.wake_all();
    }
  }
}

}  // namespace clpool
