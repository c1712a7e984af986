// Whether a job runs whole or in pieces, and where it starts.

#include <clpool/work.hpp>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/client/handles.hpp"
#include "coordinator/schedule/restart.hpp"
#include "coordinator/schedule/split/slabs.hpp"
#include "coordinator/schedule/split/split_run.hpp"

namespace clpool {
namespace schedule {
namespace {

/// Below this, a job is not worth asking the pool again for the best place.
constexpr std::uint64_t worth_placing_again = 64U << 20U;
/// Without a loop a kernel is quicker than its data, unless it runs again and again on a large grid.
constexpr std::uint64_t least_repeated_grid = 1U << 20U;
constexpr double least_repeated_items = 1e9;
constexpr std::size_t units_of_a_lone_action = 1024;
constexpr std::size_t units_of_all_actions = 1U << 14U;
constexpr std::size_t least_units_of_an_action = 16;
constexpr std::chrono::milliseconds long_enough_to_rate{200};

/// Ends a job that runs whole, for newcomers to share it.
struct WorthSharing {};

const wire::Kernel& description_of(const Kernel& kernel) { return kernel.state()->description(); }

/// What pieces rely on: the parameters with their partitions and accumulations, and the footprint.
std::string splitting_facts(const Kernel& kernel) {
  wire::Kernel facts;
  *facts.mutable_parameters() = description_of(kernel).parameters();
  *facts.mutable_footprint() = description_of(kernel).footprint();
  facts.set_unchecked(description_of(kernel).unchecked());
  return facts.SerializeAsString();
}

std::uint64_t items_of_all_dispatches(const Work& work) {
  std::uint64_t items = 0;
  for (const auto& step : work.steps) {
    for (const auto& action : step.actions) {
      if (const auto* const launch = std::get_if<Work::Launch>(&action.what))
        items += step.repeat * items_in(launch->grid.global);
    }
  }
  return items;
}

WholeJob::Outcome attempt_whole(const Work& work, const Worksite& site, const WorkCalls& calls) {
  WholeJob job(work, site);
  if (calls.starting) calls.starting(site);
  if (calls.starting || !calls.output) return job.run(site.session.queue(), calls);

  // The caller cannot take back what it was given, should the worker be lost halfway through the outputs.
  std::vector<std::pair<std::size_t, std::vector<std::byte>>> held;
  WorkCalls holding = calls;
  holding.output = [&](std::size_t index, std::span<const std::byte> bytes) {
    held.emplace_back(index, std::vector(bytes.begin(), bytes.end()));
  };
  auto outcome = job.run(site.session.queue(), holding);
  for (const auto& [index, bytes] : held) calls.output(index, bytes);
  return outcome;
}

}  // namespace
}  // namespace schedule

using namespace schedule;

class Schedule::State {
 public:
  State(Pool pool, const Work& work, Worksite first, Splitting splitting)
      : site(std::move(first)),
        pool_(std::move(pool)),
        work_(work),
        splitting_(splitting),
        needs_(work.needs),
        kernels_(site->kernels) {
    needs_.strict_floats = work.options.strict_floats;
    needs_.divisible = true;
    needs_.memory = 0;
    needs_.contents.clear();
    for (const auto& buffer : work.buffers) {
      needs_.memory += buffer.size;
      if (const auto content = cacheable_content(buffer)) needs_.contents.push_back(*content);
    }
    decide();
    if (too_large_ && !in_pieces) refuse_for_memory();
  }

  WorkReport run(const WorkCalls& calls) {
    if (!site) fail(ErrorKind::usage, "a schedule runs once");
    needs_.divisible = in_pieces;
    if (in_pieces && calls.starting) calls.starting(*site);
    Crew crew(pool_, needs_, *std::exchange(site, std::nullopt), offered_, calls.notice, [this](const Worksite& other) {
      if (in_pieces) require_same_accesses(other);
    });
    try {
      if (!in_pieces) return run_whole(crew, calls);
    } catch (const WorthSharing&) {
      if (calls.notice) calls.notice("more workers have arrived, so the job starts again in pieces");
      in_pieces = true;
      crew.release_all();
    }
    return run_in_pieces(crew, calls);
  }

  std::optional<Worksite> site;
  bool in_pieces = false;
  std::string obstacle;

 private:
  bool has_room(const Device& device) const {
    return needs_.memory <= device.memory_limit &&
           std::ranges::all_of(work_.buffers, [&](const auto& buffer) { return buffer.size <= device.max_allocation; });
  }

  /// Only running it will tell, but many jobs can be ruled out at no cost.
  bool may_pay(const Worksite& at, const Work::Step& step, const Work::Action& action) const {
    const auto* const launch = std::get_if<Work::Launch>(&action.what);
    if (launch == nullptr) return false;
    const std::uint64_t items = items_in(launch->grid.global);
    if (items < 4 * items_to_fill(at.session.device())) return false;
    return description_of(kernels_.at(launch->kernel)).may_loop() ||
           (step.repeat > 1 && items >= least_repeated_grid &&
            static_cast<double>(items) * static_cast<double>(step.repeat) >= least_repeated_items);
  }

  std::vector<bool> which_may_pay(const Worksite& at) const {
    std::vector<bool> paying;
    for (const auto& step : work_.steps) {
      for (const auto& action : step.actions) paying.push_back(may_pay(at, step, action));
    }
    return paying;
  }

  void require_same_accesses(const Worksite& other) const {
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      if (splitting_facts(other.kernels[i]) == splitting_facts(kernels_[i])) continue;
      fail(ErrorKind::unsupported, "{} has other declarations there, or compiles to other accesses",
           kernels_[i].signature().name);
    }
  }

  /// Moves to the best device that has room for the whole job. False if there is none.
  bool place_whole() {
    std::ranges::stable_partition(offered_, [&](const Device& device) {
      return std::ranges::none_of(site->passed_over, [&](const Device& one) { return same_device(one, device); });
    });
    for (const Device& device : offered_) {
      if (!has_room(device)) continue;
      if (same_device(device, site->session.device())) return true;
      try {
        Worksite other = build_kernels(pool_.connect(device), needs_.kernels);
        require_same_code(kernels_, other);
        kernels_ = site.emplace(std::move(other)).kernels;
        return true;
      } catch (const Error&) {
        // It has gone or changed since it answered, and the next will do.
      }
    }
    return false;
  }

  /// Zeros that no device has room for, and that the job hardly touches, are a slip of the pen.
  bool has_needless_zeros() const {
    std::vector<ByteRange> touched(work_.buffers.size());
    for (const Cut& cut : cuts_) {
      const auto windows = cut.windows_of({0, cut.size()});
      for (std::size_t k = 0; k < windows.size(); ++k)
        touched[cut.buffers[k]] = hull_of(touched[cut.buffers[k]], windows[k]);
    }
    return !std::ranges::equal(work_.buffers, touched, [&](const Work::Buffer& buffer, ByteRange used) {
      return buffer.content || buffer.size <= site->session.device().max_allocation || size_of(used) >= buffer.size / 8;
    });
  }

  /// With each device's reason. If only a single buffer is too large, its own refusal will follow.
  void refuse_for_memory() {
    needs_.divisible = false;
    try {
      pool_.devices(needs_);
    } catch (const Error& error) {
      if (obstacle.empty()) throw;
      fail(error.kind(), "{}\nIt cannot be split either: {}", error.what(), obstacle);
    }
  }

  void decide() {
    const bool always = splitting_ == Splitting::always;
    const bool tempting = splitting_ == Splitting::where_it_pays && std::ranges::count(which_may_pay(*site), true) > 0;
    const bool is_small =
        needs_.memory < worth_placing_again && needs_.contents.empty() && has_room(site->session.device());
    if (!always && !tempting && is_small) return;

    offered_ = pool_.devices(needs_);
    too_large_ = !is_small && !place_whole();
    const double fastest = std::ranges::max(offered_, {}, &Device::speed).speed;
    const auto worthwhile =
        std::ranges::count_if(offered_, [&](const Device& one) { return one.speed >= worthwhile_share * fastest; });
    if (always || too_large_ || (tempting && worthwhile > 1)) {
      in_pieces = cut_up(*site) && !(too_large_ && has_needless_zeros());
    } else {
      awaits_newcomers_ = tempting;
    }
  }

  /// Finds the cuts, and any obstacle. False if the job had better run whole.
  bool cut_up(const Worksite& at) {
    for (const auto& buffer : work_.buffers) {
      if (!buffer.image) continue;
      obstacle = fmt::format("\"{}\" is an image", printable(buffer.name));
      return false;
    }
    const auto paying = which_may_pay(at);
    if (paying.size() * least_units_of_an_action > units_of_all_actions) {
      obstacle = fmt::format("the job has more than {} steps; `repeat` counts as one",
                             units_of_all_actions / least_units_of_an_action);
      return false;
    }
    const auto units = std::min(units_of_a_lone_action, units_of_all_actions / std::max<std::size_t>(paying.size(), 1));
    const bool must = splitting_ == Splitting::always || too_large_;
    const Cut::Options options{.most_units = units, .forced = must, .only_action = Cursor(work_).total() == 1};
    // The job may have moved since its start, and the other workers must match the one that the cuts are made for.
    kernels_ = at.kernels;
    bool any = false;
    for (const auto& step : work_.steps) {
      for (const auto& action : step.actions) {
        const Cut& cut = cuts_.emplace_back(Cut::of(work_, action, at, options));
        if (obstacle.empty() && !cut.obstacle.empty()) obstacle = cut.placed({ErrorKind::usage, cut.obstacle}).what();
        any |= cut.size() > 1 && cut.is_launch() && (must || paying[cuts_.size() - 1]);
      }
    }
    return any;
  }

  /// Whether all of the job, shared with the devices that have come since its start, would take less than the rest
  /// alone.
  bool is_worth_sharing(Crew& crew, const Worker& worker, std::uint64_t done, std::uint64_t total, Seconds so_far) {
    double speed = worker.device.speed;
    for (const Device& device : crew.look_around()) {
      const auto is_it = [&](const Device& other) { return same_device(device, other); };
      if (!is_it(worker.device) && std::ranges::none_of(offered_, is_it)) speed += device.speed;
    }
    const Restart restart{speed / worker.device.speed, which_may_pay(*worker.site).size(), done, total, so_far};
    if (!restart.may_pay()) return false;

    awaits_newcomers_ = false;
    if (!cut_up(*worker.site)) return false;
    const Seconds each = so_far / static_cast<double>(std::max<std::uint64_t>(done, 1));
    return total == 1 ||
           restart.shared() + exchange_time(work_, cuts_, worker.device.link_speed) / each < restart.left();
  }

  /// The same calls, but they throw WorthSharing when it is.
  WorkCalls watching_for_newcomers(Crew& crew, const Worker& worker, WorkCalls calls) {
    for (auto* meter : {&calls.sending, &calls.receiving}) {
      if (!*meter) *meter = calls.progress ? calls.progress : [](std::uint64_t, std::uint64_t) {};
    }
    calls.progress = [&, this, show = calls.progress, start = Clock::now()](std::uint64_t done, std::uint64_t total) {
      if (show) show(done, total);
      if (awaits_newcomers_ && done < total && is_worth_sharing(crew, worker, done, total, Clock::now() - start))
        throw WorthSharing();
    };
    return calls;
  }

  WorkReport run_whole(Crew& crew, const WorkCalls& calls) {
    for (;;) {
      crew.assemble({}, [&] {
        if (calls.progress) calls.progress(0, 1);
      });
      Worker& worker = crew.workers().front();
      try {
        const auto outcome =
            attempt_whole(work_, *worker.site, awaits_newcomers_ ? watching_for_newcomers(crew, worker, calls) : calls);
        remember_link(worker.device, outcome.link_speed);
        return {
            {{worker.device, items_of_all_dispatches(work_), outcome.device_time}}, outcome.warnings, crew.traffic()};
      } catch (const Error& error) {
        if (!is_workers_fault(error)) throw;
        crew.dismiss(worker, error);
      }
    }
  }

  WorkReport run_in_pieces(Crew& crew, const WorkCalls& calls) {
    SplitRun run(work_, cuts_, crew, calls, splitting_);
    // Lists in flight name the run's memory.
    const std::unique_ptr<Crew, void (*)(Crew*)> disband(&crew, [](Crew* ending) { ending->release_all(); });
    if (splitting_ == Splitting::always || too_large_)
      crew.grow(splitting_ == Splitting::always ? 0 : worthwhile_share);
    if (run.cursor.total() > 1 && std::ranges::none_of(cuts_, &Cut::reduces)) run_resident(run);
    while (!run.cursor.ended()) run_dealt(run);
    crew.release_all();
    run.deliver_outputs();
    remember_speeds(run.ledger.workers);
    return {run.ledger.workers, run.ledger.warnings, crew.traffic()};
  }

  void remember_link(Device device, double link_speed) const {
    device.speed = 0;
    device.link_speed = link_speed;
    if (link_speed > 0) pool_.remember({&device, 1});
  }

  /// A job tells only how its workers compare, so their ratings keep their sum.
  void remember_speeds(std::span<const WorkReport::Worker> workers) const {
    std::vector<Device> devices;
    double ratings = 0;
    double rates = 0;
    for (const auto& [device, items, time] : workers) {
      if (time < long_enough_to_rate) continue;
      ratings += device.speed;
      rates += devices.emplace_back(device).speed = static_cast<double>(items) / static_cast<double>(time.count());
    }
    for (Device& device : devices) {
      device.speed *= ratings / rates;
      device.link_speed = 0;
    }
    if (devices.size() > 1) pool_.remember(devices);
  }

  Pool pool_;
  const Work& work_;
  Splitting splitting_;
  Needs needs_;
  std::vector<Kernel> kernels_;  ///< As the first site has them, or the one that the job was cut for.
  std::vector<Device> offered_;
  bool too_large_ = false;
  bool awaits_newcomers_ = false;  ///< It runs whole only for want of a second device.
  std::vector<Cut> cuts_;
};

Schedule::Schedule(Pool pool, const Work& work, Worksite first, Splitting splitting)
    : state_(std::make_unique<State>(std::move(pool), work, std::move(first), splitting)) {}

Schedule::Schedule(const Pool& pool, const Work& work, Splitting splitting)
    : Schedule(pool, work, open_worksite(pool, work.needs), splitting) {}

Schedule::~Schedule() = default;

const Worksite& Schedule::site() const { return state_->site.value(); }
bool Schedule::in_pieces() const { return state_->in_pieces; }
const std::string& Schedule::obstacle() const { return state_->obstacle; }
WorkReport Schedule::run(const WorkCalls& calls) { return state_->run(calls); }

}  // namespace clpool
