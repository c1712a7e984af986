#pragma once

#include <string>

#include "coordinator/cli/command.hpp"

namespace clpool::cli {

void declare_trace(Command& command, std::string& file);

/// Does nothing for an empty name. Otherwise it returns in a child process, which is traced with all that it starts.
/// This process writes the trace and its summary, and ends as the child did. There must be no other thread yet.
void continue_traced(const std::string& file);

}  // namespace clpool::cli
