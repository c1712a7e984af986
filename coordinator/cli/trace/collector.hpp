#pragma once

#include <map>

#include "coordinator/cli/trace/session_trace.hpp"

namespace clpool::cli {

/// Turns the records of every traced process into one trace and one summary, a page at a time.
class TraceCollector {
 public:
  TraceCollector(std::filesystem::path spool, const std::filesystem::path& file, Clock::time_point start);

  /// Takes in and deletes a complete page of each process. False if there was none.
  bool step();
  /// Takes in the rest, saves the trace, and returns the summary.
  std::string finish();

 private:
  struct Writer {
    std::uint64_t next_page = 0;
    std::uint64_t pid = 0;
    std::string name;
    std::map<std::uint64_t, SessionTrace> sessions;
  };

  void find_writers();
  std::filesystem::path page_path(std::string_view writer, std::uint64_t page) const;
  void take_page(std::string_view name, Writer& writer);
  void take(const trace::Record& record, Writer& writer);
  void take_wait(const trace::Record& record, const Writer& writer);

  std::filesystem::path spool_;
  std::filesystem::path path_;
  Clock::time_point start_;
  TraceFile file_;
  TraceSummary summary_;
  std::map<std::string, Writer> writers_;
};

}  // namespace clpool::cli
