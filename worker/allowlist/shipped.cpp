#include "worker/allowlist/shipped.hpp"

#include <algorithm>

#include "common/base/embedded.hpp"
#include "common/kernel/source.hpp"

namespace clpool {

std::span<const EmbeddedFile> shipped_kernel_files();

std::vector<wire::Source> shipped_sources() {
  std::vector<wire::Source> sources;
  for (const auto& file : shipped_kernel_files()) sources.push_back(bundle_source(file.text, file.name, {}));
  return sources;
}

bool is_shipped_kernel(std::string_view name) {
  return std::ranges::any_of(shipped_kernel_files(),
                             [&](const auto& file) { return file.name == std::string(name) + ".cl"; });
}

}  // namespace clpool
