#pragma once

#include <clpool/pool.hpp>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace clpool {
namespace schedule {
class Plan;
}

/// Bytes that stay as they are for as long as `keep` lives.
struct HostBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> keep;
};

/// A whole job, apart from any device, so that it can be split or run again elsewhere. Kernels and buffers are given by
/// their indices, and ranges in bytes.
struct Work {
  struct Buffer {
    std::string name;
    std::uint64_t size = 0;
    std::uint64_t element_size = 1;
    /// Gives any range of what it starts with, by offset and size, as often as it is asked. Zeros if empty.
    std::function<HostBytes(std::uint64_t, std::uint64_t)> content;
    std::string place;  ///< Goes in front of its errors.
    /// In a batch, jobs whose buffers have the same word here, and only read them, share one copy on each device.
    std::string shared_as;
    std::optional<ImageShape> image;  ///< Its bytes are then the packed pixels. A job with an image runs whole.
  };

  struct Launch {
    std::size_t kernel = 0;
    Grid grid;
    std::vector<std::variant<std::size_t, Value>> arguments;  ///< One for each parameter.
  };

  struct Range {
    std::size_t buffer = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  struct Fill {
    Range to;
    std::string element;
  };

  struct Copy {
    Range from;
    Range to;
  };

  struct Action {
    std::variant<Launch, Fill, Copy> what;
    std::string place;  ///< Goes in front of its errors.
  };

  struct Step {
    std::vector<Action> actions;
    std::uint64_t repeat = 1;
    std::vector<std::pair<std::size_t, std::size_t>> swaps;  ///< Buffers of one size, after each repetition.
  };

  /// Its kernels, and where it may run. `memory` and `contents` are worked out from the buffers.
  Needs needs;
  DispatchOptions options;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<std::size_t> outputs;
  bool timed = true;  ///< False spares a job that runs whole the measuring of its time on the device.
};

inline bool same_device(const Device& a, const Device& b) { return a.node == b.node && a.index == b.index; }

/// A session, with a job's kernels in order.
struct Worksite {
  Session session;
  std::vector<Kernel> kernels;
  std::vector<Device> passed_over{};  ///< Better devices that failed to open, or took too long.
};

/// `places` go in front of the errors, one for each kernel, if there are any.
Worksite build_kernels(Session session, std::span<const KernelRef> kernels, std::span<const std::string> places = {});
/// On the best device that fits, or on the next if that one fails meanwhile, or is far slower to build.
Worksite open_worksite(const Pool& pool, const Needs& needs, std::span<const std::string> places = {});

enum class Splitting {
  only_for_room,  ///< If no device can hold the whole job.
  where_it_pays,
  always,  ///< Over every device that fits, if that is safe.
};

/// What a running job calls, on the thread that runs it. What one of them throws ends the job. Each may be empty.
struct WorkCalls {
  using Meter = std::function<void(std::uint64_t done, std::uint64_t total)>;

  /// Takes the next whole elements of the output at that index, once the job's steps have succeeded.
  std::function<void(std::size_t, std::span<const std::byte>)> output;
  /// Several times a second.
  Meter progress;
  /// What kernels wrote with printf, as they wrote it.
  std::function<void(const std::string&)> printed;
  /// A worker has failed or arrived, and work will run again elsewhere.
  std::function<void(const std::string&)> notice;
  /// A `Schedule` starts the job there, or starts it again, and what `output` has taken so far is void. With this, the
  /// outputs of a job that runs whole stream in bounded memory. Without it, they are held until all have arrived.
  std::function<void(const Worksite&)> starting;
  /// In place of `progress`, and in bytes, while a job that runs whole moves its large buffers.
  Meter sending;
  Meter receiving;
};

/// A job on one device, with no failover. Only needed bytes travel: small buffers in one list with the steps, and large
/// ones block by block.
class WholeJob {
 public:
  struct Outcome {
    std::vector<Warning> warnings;
    std::chrono::nanoseconds device_time{};  ///< From the first step's start to the last one's end.
    double link_speed = 0;                   ///< In bytes a second, if enough was sent to tell.
  };

  /// `work` and `site` must outlive this. `loaded` may have, by buffer, device memory that already holds its content.
  WholeJob(const Work& work, const Worksite& site, std::span<const RawBuffer> loaded = {});
  ~WholeJob();

  /// Throws for a step that the device would refuse. `run` does that too, before it sends anything.
  void check();
  /// Whether `run` needs that buffer's content on the device.
  bool sends(std::size_t buffer) const;
  /// Once only.
  Outcome run(const Queue& queue, const WorkCalls& calls);

 private:
  std::unique_ptr<schedule::Plan> plan_;
};

struct WorkReport {
  struct Worker {
    Device device;
    std::uint64_t items = 0;  ///< Of all dispatches. Work that was done twice counts for whoever finished first.
    std::chrono::nanoseconds device_time{};
  };

  std::vector<Worker> workers;
  std::vector<Warning> warnings;
  Traffic traffic;
};

/// Decides where a job runs, and sees it through the loss of workers.
class Schedule {
 public:
  /// `first` is where the job starts unless there is a better place. `work` must outlive this. Nothing is sent yet.
  Schedule(Pool pool, const Work& work, Worksite first, Splitting splitting);
  Schedule(const Pool& pool, const Work& work, Splitting splitting = Splitting::where_it_pays);
  ~Schedule();

  /// Where it starts. Not valid after `run`.
  const Worksite& site() const;
  /// False if the job runs whole. Otherwise it runs in pieces, on as many devices as turn out to pay. `run` may
  /// turn it true, if workers arrive.
  bool in_pieces() const;
  /// Why the job, or a step of it, cannot be split. Empty if it can, or if splitting was not worth a thought.
  const std::string& obstacle() const;

  /// Once only.
  WorkReport run(const WorkCalls& calls);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace clpool
