#pragma once

// What the worker's thread for one lane does.

#include "common/transport/link_gauge.hpp"
#include "common/transport/tls.hpp"
#include "daemon/cache/content_cache.hpp"
#include "daemon/cache/page_memory.hpp"
#include "worker/supervisor/executor.hpp"

namespace clpool {

/// What the lanes of a session share.
struct LaneContext {
  Executor& executor;
  LinkGauge& gauge;
  PageMemory& pages;
  ContentCache& cache;
  const std::string& peer;
};

// These return after `Executor::stop_lanes`, and throw if the connection ends.
void serve_uploads(TlsStream& lane, const LaneContext& context);
void serve_downloads(TlsStream& lane, const LaneContext& context);

}  // namespace clpool
