#pragma once

#include <string>

namespace clpool {

/// Catches what kernels print, which drivers write to the process's standard output. Call it before any driver is
/// loaded.
void capture_printed();
/// What has been printed since the last call. It is cut at `max_printed_bytes`.
std::string take_printed();

}  // namespace clpool
