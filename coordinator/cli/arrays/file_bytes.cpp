#include "coordinator/cli/arrays/file_bytes.hpp"

#include <fcntl.h>

#include <algorithm>
#include <clpool/content.hpp>
#include <vector>

#include "common/base/fail.hpp"
#include "common/base/file_changes.hpp"
#include "common/base/parallel.hpp"

namespace clpool::cli {
namespace {

/// A smaller input travels with the job's steps, so it is in use until they end. A copy lets the file change meanwhile.
constexpr std::size_t least_mapped_size = min_cached_bytes;

[[noreturn]] void fail_changed() {
  fail(ErrorKind::bad_input, "it changed while it was being read; run again once nothing is writing to it");
}

std::uint64_t quick_hash(std::span<const std::byte> bytes) { return std::hash<std::string_view>()(as_text(bytes)); }

}  // namespace

// O_NONBLOCK, because opening a pipe would wait for its writer.
FileBytes::FileBytes(const std::filesystem::path& path)
    : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!file_) fail_errno("cannot read it");
  opened_ = stat_of(file_.get());
  if (!S_ISREG(opened_.st_mode)) fail(ErrorKind::bad_input, "it is not a regular file");
  const auto size = static_cast<std::size_t>(opened_.st_size);
  if (size < least_mapped_size) {
    const auto room = small_.take(size);
    read_exactly(file_.get(), 0, room);
    if (was_written(opened_, stat_of(file_.get()))) fail_changed();
    bytes_ = room;
    file_ = Fd();
    return;
  }
  if (!times_show_writes(file_.get())) checksum_ = checksum_of(file_.get(), size);
  bytes_ = mapped_.emplace(file_.get(), size).bytes();
}

FileBytes::Reading::Reading(const FileBytes& file) : file_(file) {
  file.compare_times();
  if (file.changed_) fail_changed();
  ++file.readings_;
  file.read_since_checksum_ = true;
}

FileBytes::Reading::~Reading() {
  file_.compare_times();
  file_.read_since_checksum_ = true;
  --file_.readings_;
}

void FileBytes::compare_times() const noexcept {
  struct stat now{};
  if (mapped_ && (::fstat(file_.get(), &now) != 0 || was_written(opened_, now))) changed_ = true;
}

void FileBytes::require_unchanged() const {
  if (!mapped_) return;
  const std::lock_guard lock(comparing_);
  if (readings_ > 0 || mapped_->is_lost()) compare_times();
  if (checksum_ && !changed_ && read_since_checksum_.exchange(false)) {
    try {
      if (checksum_of(file_.get(), bytes_.size()) != checksum_) changed_ = true;
    } catch (const Error&) {
      changed_ = true;
    }
  }
  if (changed_) fail_changed();
  if (mapped_->is_lost()) fail(ErrorKind::io, "a part of it could not be read; check its disk, and run again");
}

void FileBytes::release(std::span<const std::byte> part) const {
  if (mapped_) MappedFile::release(part);
}

void FileBytes::copy(std::span<const std::byte> part, std::byte* to) const {
  if (mapped_) {
    read_exactly(file_.get(), part.data() - bytes_.data(), {to, part.size()});
  } else {
    std::ranges::copy(part, to);
  }
}

void read_exactly(int fd, std::uint64_t offset, std::span<std::byte> to) {
  while (!to.empty()) {
    const auto count = ::pread(fd, to.data(), to.size(), static_cast<off_t>(offset));
    if (count < 0) fail_errno("cannot read it");
    if (count == 0) fail_changed();
    offset += count;
    to = to.subspan(count);
  }
}

std::uint64_t checksum_of(int fd, std::uint64_t size) {
  // A piece stays in the processor's cache between reading and hashing.
  constexpr std::uint64_t piece_bytes = 64U << 10U;
  constexpr std::uint64_t pieces_per_thread = 256;
  std::vector<std::uint64_t> hashes((size + piece_bytes - 1) / piece_bytes);
  in_parallel(hashes.size(), pieces_per_thread, [&](std::uint64_t i) {
    ScratchBytes memory;
    const auto piece = memory.take(std::min(piece_bytes, size - i * piece_bytes));
    read_exactly(fd, i * piece_bytes, piece);
    hashes[i] = quick_hash(piece);
  });
  return quick_hash(std::as_bytes(std::span(hashes)));
}

}  // namespace clpool::cli
