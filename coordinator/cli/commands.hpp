#pragma once

#include <span>

#include "coordinator/cli/command.hpp"

namespace clpool::cli {

/// Every subcommand, in the order that --help lists them. `program` is what follows "exec ... --".
void add_commands(Command& root, std::span<char*> program);

void add_run(Command& root);
void add_map(Command& root);

void add_allow(Command& root);
void add_disallow(Command& root);
void add_doctor(Command& root);
void add_exec(Command& root, std::span<char*> program);
void add_kernels(Command& root);
void add_lending_commands(Command& root);
void add_publish(Command& root);

}  // namespace clpool::cli
