#include "coordinator/cli/commands.hpp"

namespace clpool::cli {

void add_commands(Command& root) {
  // Jobs.

  // The pool.

  // This node's allowlist.
}

}  // namespace clpool::cli
