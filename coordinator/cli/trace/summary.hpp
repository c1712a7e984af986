#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/base/fd.hpp"

namespace clpool::cli {

/// Such as "1.25 ms".
std::string duration_text(Clock::duration time);

/// Counts and times by name. Past a limit, new names share one row.
class TimeTable {
 public:
  struct Row {
    std::uint64_t count = 0;
    Clock::duration time{};
    std::string note;  ///< The first that was given.
  };

  void add(std::string_view name, std::uint64_t count, Clock::duration time, std::string_view note = {});
  const Row& total() const { return total_; }
  /// A line for each of the rows that took longest.
  std::string text(std::size_t max_rows) const;

 private:
  std::map<std::string, Row, std::less<>> rows_;
  Row total_;
};

/// The totals of a trace, over all of its processes and sessions.
struct TraceSummary {
  TimeTable calls;
  TimeTable round_trips;
  TimeTable programs;
  TimeTable build_waits;
  TimeTable device;
  TimeTable checked;  ///< A row's note says why.
  std::uint64_t dispatches = 0;
  std::uint64_t lists = 0;
  std::uint64_t unfinished_lists = 0;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint64_t written = 0;  ///< This and `read` are what the commands named.
  std::uint64_t read = 0;

  std::string text() const;
};

}  // namespace clpool::cli
