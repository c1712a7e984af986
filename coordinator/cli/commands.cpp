#include "coordinator/cli/commands.hpp"

namespace clpool::cli {

void add_commands(Command& root) {
  // Jobs.

  // The pool.

  // This node's allowlist.
  add_allow(root);
  add_disallow(root);
  add_kernels(root);
}

}  // namespace clpool::cli
