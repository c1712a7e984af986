#pragma once

#include <optional>

#include "coordinator/schedule/split/range_set.hpp"
#include "coordinator/schedule/split/reduction.hpp"
#include "coordinator/schedule/split/units.hpp"
#include "coordinator/schedule/work.hpp"

namespace clpool::schedule {

/// What some units do with one buffer.
struct Use {
  RangeSet needs;    ///< What they may read, and what they may leave as it is within `writes`.
  RangeSet writes;   ///< No other unit needs or writes any of it.
  ByteRange window;  ///< What must be resident. The checks keep them inside it.
};

/// Device memory that stands for a range of a buffer.
class Pane {
 public:
  Pane() = default;
  Pane(const Session& session, const std::string& name, ByteRange range);

  bool holds(ByteRange range) const;
  RawBuffer at(ByteRange range) const { return memory_.bytes(range.begin - origin_, size_of(range)); }
  /// The argument that shows a kernel this range of a buffer of `whole` bytes.
  Value argument(ByteRange range, std::uint64_t whole) const;

 private:
  RawBuffer memory_;
  std::uint64_t origin_ = 0;
};

/// One action as slabs that can run on separate copies of its buffers: or as a single unit, if that is not safe.
struct Cut {
  struct Options {
    std::size_t most_units = 1;
    bool forced = false;      ///< The job is split whether or not that pays.
    bool only_action = true;  ///< The job has no other, and does not repeat it.
  };
  /// Throws for an action that the site's device would refuse.
  static Cut of(const Work& work, const Work::Action& action, const Worksite& site, const Options& options);

  std::size_t size() const { return uses.size(); }
  /// One for each of `buffers`.
  std::vector<Use> uses_of(Units units) const;
  std::vector<ByteRange> windows_of(Units units) const;
  /// 0 for a fill or copy.
  std::uint64_t items_of(Units units) const;
  bool is_launch() const { return std::holds_alternative<Work::Launch>(action->what); }
  bool reduces() const;
  /// The same error, with the action's place in front.
  Error placed(const Error& error) const { return at_action(action->place, error); }
  /// Adds the commands that run those units. `panes` has one for each of `buffers`.
  void add(List& list, const Worksite& site, Units units, std::span<const Pane> panes) const;

  const Work* work = nullptr;
  const Work::Action* action = nullptr;
  std::string obstacle;                              ///< Why there is only one unit.
  std::vector<std::size_t> buffers;                  ///< Those that it names, once each.
  std::vector<std::optional<Reduction>> reductions;  ///< One for each of `buffers`.
  std::vector<std::vector<Use>> uses;                ///< By unit, and then as `buffers`.

  Grid grid;  ///< With its group size, if the kernel can tell.
  std::uint32_t dimension = 0;
  std::uint64_t extent = 0;  ///< Items along `dimension`, or the bytes of a fill or copy.
  std::uint64_t stride = 0;  ///< How much of that a unit has.
};

/// How many items it takes to keep all of the device busy.
std::uint64_t items_to_fill(const Device& device);

}  // namespace clpool::schedule
