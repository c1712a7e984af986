#include <future>
#include <thread>

#include "coordinator/schedule/crew.hpp"

namespace clpool {
namespace {

/// No worker can tell a long build from an endless one. So after this time another device tries too, and the first to
/// be ready gets the job.
constexpr std::chrono::seconds long_opening{10};
/// The job would lose more on a slower device than it does by waiting.
constexpr double least_rival_speed = 0.5;

/// Opens a site on one device, on a thread that nobody has to wait for.
struct Opening {
  Opening(const Pool& pool, const Device& its_device, const Needs& needs, std::span<const std::string> places)
      : device(&its_device) {
    std::packaged_task task([pool, device = its_device, kernels = needs.kernels, connected = connected,
                             places = std::vector(places.begin(), places.end())] {
      Session session = pool.connect(device);
      *connected = true;
      return build_kernels(std::move(session), kernels, places);
    });
    site = task.get_future();
    std::thread(std::move(task)).detach();
  }

  const Device* device;
  std::shared_ptr<bool> connected = std::make_shared<bool>();
  std::future<Worksite> site;
};

}  // namespace

Worksite build_kernels(Session session, std::span<const KernelRef> kernels, std::span<const std::string> places) {
  Worksite site{std::move(session)};
  for (const KernelRef& kernel : kernels) {
    site.kernels.push_back(schedule::in_action(places.empty() ? "" : places[site.kernels.size()], [&] {
      return kernel.source ? site.session.kernel(*kernel.source, kernel.name) : site.session.kernel(kernel.name);
    }));
  }
  return site;
}

Worksite open_worksite(const Pool& pool, const Needs& needs, std::span<const std::string> places) {
  const auto fitting = pool.devices(needs);
  if (fitting.size() == 1) return build_kernels(pool.connect(fitting.front()), needs.kernels, places);
  std::list<Opening> openings;
  auto untried = fitting.begin();
  Deadline next_rival;
  for (int crashes = 0;;) {
    if (untried != fitting.end() &&
        (openings.empty() ||
         (Clock::now() >= next_rival && untried->speed >= least_rival_speed * openings.front().device->speed))) {
      openings.emplace_back(pool, *untried++, needs, places);
      next_rival = Clock::now() + long_opening;
    }
    const auto ended = std::ranges::find_if(openings, [](const Opening& opening) {
      return opening.site.wait_for(std::chrono::milliseconds(20)) == std::future_status::ready;
    });
    if (ended == openings.end()) continue;
    try {
      Worksite site = ended->site.get();
      site.passed_over.assign(fitting.data(), ended->device);
      return site;
    } catch (const Error& error) {
      // A rival's failure is no reason to give up on a better device that is only slow.
      if (ended == openings.begin()) {
        if (error.kind() == ErrorKind::device && ++crashes == schedule::most_crashes) throw;
        if (*ended->connected && !schedule::is_workers_fault(error)) throw;
        if (openings.size() == 1 && untried == fitting.end()) throw;
      }
      openings.erase(ended);
    }
  }
}

}  // namespace clpool
