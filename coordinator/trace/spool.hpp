#pragma once

#include "coordinator/trace/record.hpp"

namespace clpool::trace {

/// For any thread of a traced process. The record goes straight into a mapped file, so it outlives a crash. If that
/// fails, the process says so once and goes on untraced.
void spool(const Record& record) noexcept;

}  // namespace clpool::trace
