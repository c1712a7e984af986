#pragma once

#include <list>
#include <map>

#include "common/base/fd.hpp"
#include "coordinator/schedule/worker.hpp"

namespace clpool::schedule {

/// A crash that repeats is the kernel's doing.
inline constexpr int most_crashes = 2;
/// A device with less than this share of the fastest one's speed costs more than it gives.
inline constexpr double worthwhile_share = 0.05;

/// True for an error of the worker or the network, as opposed to one of the job, which it would meet anywhere.
bool is_workers_fault(const Error& error);
/// True for a refusal that another device might not make.
bool is_unfitness(const Error& error);
/// Throws if the site has another version of one of the kernels.
void require_same_code(std::span<const Kernel> kernels, const Worksite& site);

/// The workers of one job or batch. It replaces those that fail, a bounded number of times, and takes on those that
/// arrive. What may block happens on threads of its own, which nobody waits for.
class Crew {
 public:
  /// Throws for a site that may not join, though it has the first one's kernels.
  using Vet = std::function<void(const Worksite&)>;
  using Notice = std::function<void(const std::string&)>;

  /// `offered` is what fitted a moment ago, best first, if that is known.
  Crew(Pool pool, Needs needs, Worksite first, std::vector<Device> offered, Notice notice, Vet vet = {});

  /// From now on it has every device with at least that share of the fastest one's speed, and not just one device.
  void grow(double least_share);
  bool may_grow() const { return !least_share_; }
  /// Tends, and gives the devices that fitted at the last look. It keeps looking, and takes none of them on.
  const std::vector<Device>& look_around();
  /// Takes in news of the pool. Throws once there is no worker, and no hope of one.
  void tend();
  /// Tends, until a worker is ready. For up to `patience` it also waits for those that are still opening.
  void assemble(std::chrono::seconds patience, const std::function<void()>& meanwhile);
  /// Sleeps until a list has ended or there is news, or for a moment.
  void wait() const;
  /// Ends a `wait`. Any thread may call this one.
  void wake() const;

  /// Those that are still opening too.
  std::list<Worker>& workers() { return workers_; }
  std::vector<Worker*> ready();
  void submit(Worker& worker, Worker::Done done);
  /// The worker has failed. Throws the error if it is the job's own, or if there have been too many.
  void dismiss(Worker& worker, const Error& error);
  /// Ends its session, and holds the error against the device.
  void strike(Worker& worker, const Error& error);
  /// Ends its session with no blame. It is taken on again if it still answers.
  void release(Worker& worker);
  void release_all();
  void tell_of(const Error& error) const;

  Traffic traffic() const;

 private:
  class Bell;
  template <class Task>
  auto in_background(Task task) const;
  void take_on(std::vector<Device> offered);
  void start_look();
  void take_look();
  void take_openings();

  Pool pool_;
  Needs needs_;
  std::vector<Kernel> kernels_;
  Notice notice_;
  Vet vet_;
  std::shared_ptr<Bell> bell_;
  std::optional<double> least_share_;

  std::list<Worker> workers_;
  std::size_t hired_ = 0;
  std::vector<Device> offered_;
  std::future<std::vector<Device>> look_;
  Deadline next_look_;
  Deadline last_departure_;

  std::map<std::pair<std::string, std::uint32_t>, int> strikes_;
  int losses_ = 0;
  int crashes_ = 0;
  std::optional<Error> last_error_;
  std::optional<Error> untold_;  ///< It ends the job unless another device is found, and is told of once one is.
  Traffic departed_traffic_;
};

}  // namespace clpool::schedule
