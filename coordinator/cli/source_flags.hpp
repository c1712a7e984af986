#pragma once

#include <clpool/source.hpp>
#include <string>
#include <vector>

#include "coordinator/cli/command.hpp"

namespace clpool::cli {

/// The options of every command that reads a kernel's source.
class SourceFlags {
 public:
  void declare(Command& command);
  /// As `Source` takes them.
  std::vector<std::string> words() const;

 private:
  std::vector<std::string> defines_;
  std::vector<std::string> include_folders_;
  std::vector<std::string> others_;
};

}  // namespace clpool::cli
