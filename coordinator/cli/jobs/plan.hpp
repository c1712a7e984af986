#pragma once

#include <functional>
#include <map>

#include "coordinator/cli/jobs/binding.hpp"
#include "coordinator/cli/jobs/station.hpp"

namespace clpool::cli {

/// A bound job as commands for one session, and what has to cross the network for them. It sends no data.
class Plan {
 public:
  /// The memory that a buffer starts in. Swaps move names between slots.
  struct Slot {
    RawBuffer memory;
    bool needs_content = false;  ///< A step, or an output, depends on what the buffer starts with.
    bool written = false;
    bool overwritten = false;  ///< Wholly, so that its first content is no longer there to be needed.
  };

  /// Gives device memory that already holds a buffer's content, or nothing.
  using Resident = std::function<RawBuffer(const BoundJob::Buffer&)>;

  Plan(const BoundJob& job, const Station& station, const DispatchOptions& options, const Resident& resident = {});

  const BoundJob& job() const { return job_; }
  const Session& session() const { return station_.session; }
  const Slot& slot(std::size_t index) const { return slots_[index]; }
  bool uploads(std::size_t slot) const;
  /// Where an output lies when the last step has run.
  std::size_t slot_of(const BoundJob::Output& output) const { return slot_of_[output.buffer]; }

  /// Adds every step, and throws for one that the device would refuse.
  void add_steps(List& list);
  /// The list's error, told of the step that made the command at fault.
  Error placed(const Error& error) const;

 private:
  struct Operation {
    std::function<void(List&)> add;
    std::string place;
  };
  /// One repetition of a step, or two if it swaps: after two, every name is back where it was.
  struct Loop {
    std::vector<std::vector<Operation>> turns;
    std::uint64_t repeat = 1;
  };

  std::vector<Operation> turn(const BoundJob::Step& step);
  std::function<void(List&)> prepare(const BoundJob::Launch& launch);
  std::function<void(List&)> prepare(const BoundJob::Fill& fill);
  std::function<void(List&)> prepare(const BoundJob::Copy& copy);
  Slot& named(std::size_t buffer) { return slots_[slot_of_[buffer]]; }
  RawBuffer read(const BoundJob::Range& range);
  RawBuffer write(const BoundJob::Range& range);

  const BoundJob& job_;
  const Station& station_;
  DispatchOptions options_;
  std::vector<Slot> slots_;
  std::vector<bool> resident_;
  std::vector<std::size_t> slot_of_;
  std::vector<Loop> loops_;
  std::vector<Recording> recordings_;
  std::map<std::uint32_t, std::string> places_;  ///< By first command.
};

}  // namespace clpool::cli
