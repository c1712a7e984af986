#pragma once

// What the worker's thread for one lane does.

#include "common/transport/link_gauge.hpp"
#include "common/transport/tls.hpp"
#include "daemon/cache/content_cache.hpp"
#include "daemon/cache/page_memory.hpp"
#include "worker/supervisor/executor.hpp"

namespace clpool {

/// Asking the client what it has costs a round trip, so that becomes ever rarer while the answers are of no use. Any
/// thread may call it.
class QuestionBackoff {
 public:
  bool may_ask() { return skips_left_-- <= 0; }
  void note_useless() { skips_left_ = skips_ = std::min(2 * skips_ + 1, max_skips); }
  void reset() { skips_left_ = skips_ = 0; }

 private:
  static constexpr std::int64_t max_skips = 63;
  std::atomic<std::int64_t> skips_ = 0;
  std::atomic<std::int64_t> skips_left_ = 0;
};

/// What the lanes of a session share.
struct LaneContext {
  Executor& executor;
  LinkGauge& gauge;
  PageMemory& pages;
  QuestionBackoff& questions;
  ContentCache& cache;
  const std::string& peer;
};

// These return after `Executor::stop_lanes`, and throw if the connection ends.
void serve_uploads(TlsStream& lane, const LaneContext& context);
void serve_downloads(TlsStream& lane, const LaneContext& context);

}  // namespace clpool
