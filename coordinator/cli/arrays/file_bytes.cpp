#include "coordinator/cli/arrays/file_bytes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "common/base/fail.hpp"

namespace clpool::cli {
namespace {

/// Below this, reading is cheaper than mapping.
constexpr std::size_t least_mapped_size = 256U << 10U;

void report_lost_mapping(int /*signal*/) {
  constexpr std::string_view message = "clpool: an input file shrank or became unreadable while the job was using it\n";
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, message.data(), message.size());
  ::_exit(1);
}

}  // namespace

// O_NONBLOCK, because opening a pipe would wait for its writer.
FileBytes::FileBytes(const std::filesystem::path& path)
    : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) fail_errno("cannot read it");
  if (!S_ISREG(status.st_mode)) fail(ErrorKind::bad_input, "it is not a regular file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size < least_mapped_size) {
    const auto room = small_.take(size);
    read_exactly(file_.get(), 0, room);
    bytes_ = room;
    file_ = Fd();
    return;
  }
  std::signal(SIGBUS, report_lost_mapping);
  const void* const mapping = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file_.get(), 0);
  if (mapping == MAP_FAILED) fail_errno("cannot map it");
  bytes_ = {static_cast<const std::byte*>(mapping), size};
}

FileBytes::~FileBytes() {
  if (file_) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void FileBytes::release(std::span<const std::byte> part) const {
  if (!file_) return;
  const auto into_page = reinterpret_cast<std::uintptr_t>(part.data()) % ::getpagesize();
  ::madvise(const_cast<std::byte*>(part.data() - into_page), part.size() + into_page, MADV_DONTNEED);
}

void FileBytes::copy(std::span<const std::byte> part, std::byte* to) const {
  if (file_) {
    read_exactly(file_.get(), part.data() - bytes_.data(), {to, part.size()});
  } else {
    std::ranges::copy(part, to);
  }
}

void read_exactly(int fd, std::uint64_t offset, std::span<std::byte> to) {
  while (!to.empty()) {
    const auto count = ::pread(fd, to.data(), to.size(), static_cast<off_t>(offset));
    if (count < 0) fail_errno("cannot read it");
    if (count == 0) fail(ErrorKind::io, "it shrank while it was being read");
    offset += count;
    to = to.subspan(count);
  }
}

}  // namespace clpool::cli
