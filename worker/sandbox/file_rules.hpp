#pragma once

#include <cstdint>
#include <filesystem>
#include <set>

#include "common/base/fd.hpp"

namespace clpool {

/// A Landlock ruleset. Once it is enforced, the process can use only the files that were granted.
class FileRules {
 public:
  enum class Access {
    list,   ///< Names only.
    read,   ///< Read and execute.
    write,  ///< Read and write the files that are there.
    own,    ///< Make, move and delete files too.
  };

  static bool supported();

  FileRules();

  /// Grants a file or a whole folder, if it exists.
  void grant(const std::filesystem::path& path, Access access);
  /// The same for a folder without the `hidden` paths in it. All paths must be free of links.
  void grant_except(const std::filesystem::path& folder, const std::set<std::filesystem::path>& hidden, Access access);
  void enforce();

 private:
  Fd ruleset_;
  std::uint64_t handled_ = 0;
};

}  // namespace clpool
