#include "coordinator/schedule/crew.hpp"

#include <condition_variable>
#include <thread>

#include "common/base/fail.hpp"
#include "coordinator/pool/speeds.hpp"
#include "coordinator/trace/spans.hpp"

namespace clpool::schedule {
namespace {

using std::chrono::milliseconds;

constexpr int strikes_of_a_device = 4;
/// A kernel that takes down whole machines must not be sent to one after another.
constexpr int most_losses_in_a_row = 6;
constexpr milliseconds look_period{1000};
constexpr milliseconds urgent_look_period{200};
/// Enough for the only worker's daemon to restart.
constexpr milliseconds wait_for_a_worker{3000};

bool may_pass(const Error& error) { return is_workers_fault(error) && error.kind() != ErrorKind::device; }

int strikes_for(const Worker& worker, const Error& error) {
  if (may_pass(error)) return 1;
  // An executor that ends before it has run anything may have been killed, so it gets a second chance.
  return error.kind() == ErrorKind::device && !worker.site ? strikes_of_a_device / most_crashes : strikes_of_a_device;
}

void add_traffic(Traffic& total, const Worker& worker) {
  const Traffic own = worker.site ? worker.site->session.traffic() : Traffic{};
  total = {total.sent + own.sent, total.received + own.received};
}

}  // namespace

bool is_workers_fault(const Error& error) {
  using enum ErrorKind;
  return std::ranges::count(std::array{lost, unreachable, device, protocol, poisoned}, error.kind()) > 0;
}

bool is_unfitness(const Error& error) {
  using enum ErrorKind;
  return std::ranges::count(
             std::array{denied, not_allowed, build_failed, unsupported, bad_group, out_of_memory, no_device},
             error.kind()) > 0;
}

void require_same_code(std::span<const Kernel> kernels, const Worksite& site) {
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Signature& signature = kernels[i].signature();
    if (site.kernels[i].signature().digest != signature.digest)
      fail(ErrorKind::ambiguous, "it has another version of {}", signature.name);
  }
}

class Crew::Bell {
 public:
  void ring() {
    const std::lock_guard lock(mutex_);
    rung_ = true;
    changed_.notify_one();
  }
  void wait(milliseconds most) {
    trace::Wait waiting(trace::Awaited::results);
    std::unique_lock lock(mutex_);
    waiting.ends_with(changed_.wait_for(lock, most, [this] { return std::exchange(rung_, false); }));
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

template <class Task>
auto Crew::in_background(Task task) const {
  std::packaged_task<decltype(task())()> packaged(std::move(task));
  auto result = packaged.get_future();
  std::thread([packaged = std::move(packaged), bell = bell_]() mutable {
    packaged();
    bell->ring();
  }).detach();
  return result;
}

Crew::Crew(Pool pool, Needs needs, Worksite first, std::vector<Device> offered, Notice notice, Vet vet)
    : pool_(std::move(pool)),
      needs_(std::move(needs)),
      kernels_(first.kernels),
      notice_(std::move(notice)),
      vet_(std::move(vet)),
      bell_(std::make_shared<Bell>()),
      offered_(std::move(offered)),
      next_look_(Clock::now() + look_period) {
  needs_.hurry = true;
  for (const Device& failed : first.passed_over) ++strikes_[{failed.node, failed.index}];
  Device device = first.session.device();
  Speeds().rate(device, 0);
  const auto rated = std::ranges::find_if(offered_, [&](const Device& one) { return same_device(one, device); });
  workers_.emplace_back(hired_++, rated != offered_.end() ? *rated : device).site = std::move(first);
}

void Crew::grow(double least_share) {
  least_share_ = least_share;
  take_on(offered_);
}

void Crew::take_on(std::vector<Device> offered) {
  const auto is_barred = [&](const Device& device) {
    return strikes_[{device.node, device.index}] >= strikes_of_a_device;
  };
  double fastest = 0;
  for (const Device& device : offered) fastest = std::max(fastest, is_barred(device) ? 0 : device.speed);
  // A job that needs one device tries another before one that has failed it, unless the other is far slower.
  std::ranges::stable_partition(offered, [&](const Device& device) {
    return least_share_ || (strikes_[{device.node, device.index}] == 0 && device.speed >= worthwhile_share * fastest);
  });
  for (const Device& device : offered) {
    if (least_share_ ? device.speed < *least_share_ * fastest : !workers_.empty()) continue;
    if (is_barred(device) ||
        std::ranges::any_of(workers_, [&](const Worker& one) { return same_device(one.device, device); }))
      continue;
    workers_.emplace_back(hired_++, device).opening = in_background(
        [pool = pool_, device, kernels = needs_.kernels] { return build_kernels(pool.connect(device), kernels); });
  }
}

void Crew::take_look() {
  std::string refusal;
  try {
    take_on(offered_ = look_.get());
  } catch (const Error& error) {
    refusal = error.what();
  }
  const auto now = Clock::now();
  next_look_ = now + (workers_.empty() ? urgent_look_period : look_period);
  if (!workers_.empty()) {
    if (const auto error = std::exchange(untold_, std::nullopt)) tell_of(*error);
    return;
  }
  const Error cause = last_error_.value_or(Error(ErrorKind::lost, "the job's workers have gone"));
  if (!may_pass(cause)) throw Error(cause);
  if (now - last_departure_ < wait_for_a_worker) return;
  fail(ErrorKind::lost, "{}\nNo other worker can take the job over: {}", cause.what(),
       refusal.empty() ? "those that answer have failed it too often" : refusal);
}

void Crew::take_openings() {
  for (auto next = workers_.begin(); next != workers_.end();) {
    Worker& worker = *next++;
    if (worker.site || worker.opening.wait_for(milliseconds(0)) != std::future_status::ready) continue;
    try {
      Worksite site = worker.opening.get();
      require_same_code(kernels_, site);
      if (vet_) vet_(site);
      worker.site = std::move(site);
    } catch (const Error& error) {
      if (notice_) notice_(fmt::format("{} is left out: {}", worker.device.node, error.what()));
      strike(worker, error);
    }
  }
}

void Crew::tend() {
  take_openings();
  if (look_.valid() && look_.wait_for(milliseconds(0)) == std::future_status::ready) take_look();
  if (least_share_ || workers_.empty()) start_look();
}

void Crew::start_look() {
  if (look_.valid() || Clock::now() < next_look_) return;
  look_ = in_background([pool = pool_, needs = needs_] { return pool.devices(needs); });
}

const std::vector<Device>& Crew::look_around() {
  tend();
  start_look();
  return offered_;
}

void Crew::assemble(std::chrono::seconds patience, const std::function<void()>& meanwhile) {
  const auto limit = Clock::now() + patience;
  for (tend(); ready().empty() || (ready().size() < workers_.size() && Clock::now() < limit); tend()) {
    meanwhile();
    wait();
  }
}

void Crew::wait() const { bell_->wait(milliseconds(20)); }
void Crew::wake() const { bell_->ring(); }

std::vector<Worker*> Crew::ready() {
  std::vector<Worker*> found;
  for (Worker& worker : workers_) {
    if (worker.site) found.push_back(&worker);
  }
  return found;
}

void Crew::submit(Worker& worker, Worker::Done done) {
  worker.submit(std::move(done)).then([bell = bell_](const Report&) { bell->ring(); });
}

void Crew::dismiss(Worker& worker, const Error& error) {
  if (!is_workers_fault(error) && !is_unfitness(error)) throw Error(error);
  if (error.kind() == ErrorKind::device && ++crashes_ == most_crashes)
    throw error.within("the job has now failed on two devices");
  if (!least_share_ && ++losses_ == most_losses_in_a_row)
    throw error.within(fmt::format("the job has now lost {} workers", losses_));
  if (may_pass(error) || workers_.size() > 1) {
    tell_of(error);
  } else {
    untold_ = error;
  }
  strike(worker, error);
}

void Crew::tell_of(const Error& error) const {
  if (!notice_) return;
  // The error comes last, as it may end in a command to type.
  notice_(fmt::format("some work will run again{}: {}", workers_.size() > 1 ? "" : " if a worker can be found",
                      error.what()));
}

void Crew::strike(Worker& worker, const Error& error) {
  strikes_[{worker.device.node, worker.device.index}] += strikes_for(worker, error);
  last_error_ = error;
  release(worker);
}

void Crew::release(Worker& worker) {
  add_traffic(departed_traffic_, worker);
  workers_.remove_if([id = worker.id](const Worker& one) { return one.id == id; });
  // What was seen of the pool until now may still have that worker in it.
  look_ = {};
  offered_.clear();
  last_departure_ = Clock::now();
  next_look_ = last_departure_ + (workers_.empty() ? milliseconds(0) : urgent_look_period);
}

void Crew::release_all() {
  while (!workers_.empty()) release(workers_.front());
}

Traffic Crew::traffic() const {
  Traffic total = departed_traffic_;
  for (const Worker& worker : workers_) add_traffic(total, worker);
  return total;
}

}  // namespace clpool::schedule
