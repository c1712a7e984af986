#pragma once

namespace clpool {

/// Sends the log to stderr: with priorities if that is the journal, and otherwise with times.
void start_log();

}  // namespace clpool
