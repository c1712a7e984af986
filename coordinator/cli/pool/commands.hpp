#pragma once

#include "coordinator/cli/command.hpp"

namespace clpool::cli {

void add_status_command(Command& root);
/// init, invite and join.
void add_entry_commands(Command& root);
/// role, evict and leave.
void add_roster_commands(Command& root);
/// backup and restore.
void add_backup_commands(Command& root);

}  // namespace clpool::cli
