#include "coordinator/cli/commands.hpp"

#include "coordinator/cli/pool/commands.hpp"

namespace clpool::cli {

void add_commands(Command& root, std::span<char*> program) {
  // Jobs.
  add_run(root);
  add_map(root);
  add_exec(root, program);

  // The pool.
  add_status_command(root);
  add_entry_commands(root);
  add_roster_commands(root);
  add_backup_commands(root);
  add_lending_commands(root);
  add_doctor(root);

  // This node's allowlist.
  add_allow(root);
  add_disallow(root);
  add_kernels(root);
  add_publish(root);
}

}  // namespace clpool::cli
