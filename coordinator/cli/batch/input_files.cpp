#include "coordinator/cli/batch/input_files.hpp"

#include <algorithm>

#include "common/base/crypto.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/arrays/input.hpp"
#include "coordinator/cli/jobs/interrupt.hpp"

namespace clpool::cli {
namespace {

/// Each takes a descriptor, or up to 4 MiB of memory.
constexpr std::size_t max_kept_inputs = 64;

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
  const auto shared = kept(path);
  if (!shared) return open_and_digest(path);
  const std::lock_guard lock(shared->opening);
  if (!shared->file.bytes) shared->file = open_and_digest(path);
  return shared->file;
}

std::shared_ptr<InputFiles::Kept> InputFiles::kept(const std::filesystem::path& path) {
  // The devices hold on to an input of all items, so it must never be opened again, not even for a retry.
  const bool for_good = batch_.is_input_of_all(path);
  const auto readers = batch_.readers_of(path);
  if (!for_good && readers <= 1) return {};
  const std::lock_guard lock(mutex_);
  if (!kept_.contains(path)) {
    if (!for_good && kept_.size() >= max_kept_inputs) return {};
    kept_.emplace(path, std::make_shared<Kept>(readers));
  }
  auto shared = kept_.at(path);
  if (!for_good && --shared->readers_left == 0) kept_.erase(path);
  return shared;
}

}  // namespace clpool::cli
