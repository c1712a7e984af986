#pragma once

#include <clpool/error.hpp>
#include <map>
#include <string>
#include <vector>

#include "proto/allowlist.pb.h"
#include "worker/allowlist/build_cache.hpp"
#include "worker/allowlist/store.hpp"

namespace clpool {

/// Everything that is allowed at one moment. It never changes, so threads share it.
class AllowlistSnapshot {
 public:
  using Shared = std::shared_ptr<const wire::AllowedSource>;

  AllowlistSnapshot(StoredAllowlist stored, const std::vector<Shared>& lent, const std::vector<Shared>& published);

  /// One for each digest.
  const std::map<std::string, Shared>& sources() const { return sources_; }
  const std::string& damage() const { return damage_; }
  /// Null unless the source is allowed and, if `kernel` is not empty, that kernel is not withdrawn.
  Shared find(const std::string& digest, const std::string& kernel) const;

  struct Matches {
    std::vector<Shared> certain;
    Shared broken;  ///< One that may have the kernel, but does not compile.
  };
  /// The sources that have an allowed kernel of that name. It compiles those that only a compiler can tell about.
  Matches with_kernel(const std::string& name, BuildCache& builds, const wire::Device& device) const;

  /// Says why the kernel is not here, and what the owner would type.
  Error refusal(const wire::ProgramRef& wanted) const;

 private:
  std::string reason_for(const wire::ProgramRef& wanted) const;

  std::map<std::string, Shared> sources_;
  std::vector<Shared> unaccepted_;  ///< Published, on a node that takes nothing from authors.
  std::string damage_;
};

/// False only if the source cannot have that kernel. One that has not been compiled is judged by its text.
bool may_have_kernel(const wire::AllowedSource& source, const std::string& name);
/// Such as "blur.cl -DRADIUS=3, digest 0123456789abcdef".
std::string describe(const wire::AllowedSource& source);

}  // namespace clpool
