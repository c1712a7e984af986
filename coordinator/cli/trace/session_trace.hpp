#pragma once

#include <deque>

#include "coordinator/cli/trace/command_names.hpp"
#include "coordinator/cli/trace/summary.hpp"
#include "coordinator/cli/trace/trace_file.hpp"
#include "coordinator/trace/record.hpp"
#include "proto/session.pb.h"

namespace clpool::cli {

/// Matches one session's requests with their replies, and draws its builds, its lists and its device.
class SessionTrace {
 public:
  SessionTrace(const trace::Record& opened, std::string_view process, TraceFile& file, TraceSummary& summary);

  void take(const trace::Record& record);
  /// Draws the lists that have not ended.
  void end_at(Clock::time_point time);

 private:
  /// What is drawn on it happens in order, so each slice starts no sooner than the last has ended.
  struct Row {
    TraceFile::Track track;
    Clock::time_point free_from;
  };
  struct SentList {
    wire::CommandList list;
    Clock::time_point sent;
    std::uint64_t written = 0;
    std::uint64_t read = 0;
    std::string name;
    std::string failure;
  };
  struct Opening {
    std::uint64_t program = 0;
    Clock::time_point sent;
  };
  /// A command that used the device, on this machine's clock.
  struct Run {
    const wire::Command* command;
    Clock::time_point begin;
    Clock::time_point end;
  };

  SessionTrace(const wire::Device& device, std::string_view node, std::string_view process, TraceFile& file,
               TraceSummary& summary);
  void draw(Row& row, std::string_view category, std::string_view name, Clock::time_point begin, Clock::time_point end,
            TraceFile::Details details = {});
  void take_request(const trace::Record& record);
  void take_reply(const trace::Record& record);
  void take_program(wire::OpenedProgram& program, Clock::time_point time);
  void take_outcome(const wire::Outcome& outcome, Clock::time_point time);
  void take_traffic(const trace::Record& record);
  std::vector<Run> runs_of(const SentList& sent, const wire::Outcome& outcome, Clock::time_point answered);
  void draw_run(const Run& run);
  std::string name_of(const wire::CommandList& list) const;
  void end_oldest(Clock::time_point time);

  TraceFile& file_;
  TraceSummary& summary_;
  CommandNames names_;
  std::uint64_t group_;
  Row builds_;
  Row lists_;
  Row device_;

  std::deque<Opening> openings_;
  std::deque<SentList> in_flight_;
  std::size_t answered_ = 0;  ///< How many of those have their outcome.
  std::array<std::uint64_t, 2> traffic_{};
  std::optional<Clock::duration> clock_offset_;  ///< From the device's clock to this machine's.
};

}  // namespace clpool::cli
