#pragma once

#include <chrono>
#include <string_view>

namespace clpool {

/// Whether this process runs under `clpool ... --trace`.
bool is_traced();

/// Shows its scope in the trace, and takes the blame for the round trips in it. It does nothing without a trace.
class TraceSpan {
 public:
  /// The name must outlive the span.
  explicit TraceSpan(std::string_view name);
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;
  ~TraceSpan();

 private:
  std::string_view outer_name_;
  std::chrono::steady_clock::time_point begin_;
};

}  // namespace clpool
