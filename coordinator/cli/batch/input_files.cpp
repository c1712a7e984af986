#include "coordinator/cli/batch/input_files.hpp"

#include <algorithm>

#include "common/base/crypto.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/arrays/input.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"

namespace clpool::cli {
namespace {

std::string digest_of(const FileBytes& file) {
  std::string digests;
  for (auto rest = file.bytes(); !rest.empty();) {
    check_interrupt();
    const FileBytes::Reading reading(file);
    const auto block = rest.first(std::min<std::size_t>(rest.size(), block_bytes));
    digests += hex(sha256(as_text(block)));
    file.release(block);
    rest = rest.subspan(block.size());
  }
  file.require_unchanged();
  return digests;
}

InputFile open_and_digest(const std::filesystem::path& path) {
  const auto bytes = std::make_shared<const FileBytes>(path);
  return {bytes, digest_of(*bytes)};
}

}  // namespace

ItemInputs InputFiles::open(const Job& job) {
  ItemInputs inputs;
  for (const auto& buffer : job.buffers) {
    const auto* const path = std::get_if<std::filesystem::path>(&buffer.content);
    if (path != nullptr && !inputs.contains(*path))
      inputs.emplace(*path, at_place(printable(path->native()), [&] { return open(*path); }));
  }
  return inputs;
}

InputFile InputFiles::open(const std::filesystem::path& path) {
  if (batch_.is_input_of_all(path)) {
    const std::lock_guard lock(shared_mutex_);
    auto& known = inputs_of_all_[path];
    if (!known.bytes) known = open_and_digest(path);
    return known;
  }
  if (!batch_.is_input_of_several(path)) return open_and_digest(path);

  const auto bytes = std::make_shared<const FileBytes>(path);
  const auto key = path.native() + '\0' + bytes->version();
  std::unique_lock lock(digests_mutex_);
  if (const auto known = digests_.find(key); known != digests_.end()) return {bytes, known->second};
  lock.unlock();
  auto digest = digest_of(*bytes);
  lock.lock();
  return {bytes, digests_[key] = std::move(digest)};
}

}  // namespace clpool::cli
