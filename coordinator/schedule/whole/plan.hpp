#pragma once

#include <functional>
#include <map>

#include "coordinator/schedule/work.hpp"

namespace clpool::schedule {

/// A whole job as commands for one session, and what has to cross the network for them. It sends no data.
class Plan {
 public:
  /// The memory that a buffer starts in. Swaps move names between slots.
  struct Slot {
    RawBuffer memory;
    bool loaded = false;         ///< It holds the content already.
    bool needs_content = false;  ///< A step, or an output, depends on what the buffer starts with.
    bool written = false;
    bool overwritten = false;  ///< Wholly, so that its first content is no longer there to be needed.
  };

  Plan(const Work& work, const Worksite& site, std::span<const RawBuffer> loaded);

  const Work& work() const { return work_; }
  const Session& session() const { return site_.session; }
  const Slot& slot(std::size_t index) const { return slots_[index]; }
  bool uploads(std::size_t slot) const;
  /// Where an output lies when the last step has run.
  std::size_t slot_of_output(std::size_t output) const { return slot_of_.at(work_.outputs[output]); }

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

  std::vector<Operation> turn(const Work::Step& step);
  std::function<void(List&)> prepare(const Work::Launch& launch);
  std::function<void(List&)> prepare(const Work::Fill& fill);
  std::function<void(List&)> prepare(const Work::Copy& copy);
  Slot& named(std::size_t buffer) { return slots_[slot_of_.at(buffer)]; }
  Value argument_for(std::size_t buffer);
  RawBuffer read(const Work::Range& range);
  RawBuffer write(const Work::Range& range);

  const Work& work_;
  const Worksite& site_;
  std::vector<Slot> slots_;
  std::vector<std::size_t> slot_of_;
  std::vector<Loop> loops_;
  std::vector<Recording> recordings_;
  std::map<std::uint32_t, std::string> places_;  ///< By first command.
};

}  // namespace clpool::schedule
