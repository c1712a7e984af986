#include "coordinator/cli/arrays/mapped_file.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <mutex>
#include <vector>

#include "common/base/fail.hpp"

namespace clpool::cli {
namespace {

struct MappedFiles {
  /// The signal's handler may take it: the signal goes to a thread that reads a file's bytes, which no holder does.
  std::mutex mutex;
  std::vector<MappedFile*> all;
};

/// Never destroyed, as a thread that is still sending may let go of a file while the process exits.
MappedFiles& mapped_files() {
  static auto* const files = new MappedFiles;
  return *files;
}

}  // namespace

MappedFile::MappedFile(int fd, std::size_t size) {
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
  if (start == MAP_FAILED) fail_errno("cannot map it");
  bytes_ = {static_cast<std::byte*>(start), size};
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
  const std::lock_guard lock(mapped_files().mutex);
  mapped_files().all.push_back(this);
}

MappedFile::~MappedFile() {
  {
    const std::lock_guard lock(mapped_files().mutex);
    std::erase(mapped_files().all, this);
  }
  ::munmap(bytes_.data(), bytes_.size());
}

void MappedFile::release(std::span<const std::byte> part) {
  const auto into_page = reinterpret_cast<std::uintptr_t>(part.data()) % ::getpagesize();
  ::madvise(const_cast<std::byte*>(part.data() - into_page), part.size() + into_page, MADV_DONTNEED);
}

void MappedFile::on_bus_error(int signal, siginfo_t* fault, void* /*context*/) {
  if (fault->si_code == BUS_ADRERR) {
    const std::lock_guard lock(mapped_files().mutex);
    for (MappedFile* file : mapped_files().all) {
      const auto bytes = file->bytes_;
      if (fault->si_addr < bytes.data() || fault->si_addr >= bytes.data() + bytes.size()) continue;
      file->lost_ = true;
      if (::mmap(bytes.data(), bytes.size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
        return;
    }
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace clpool::cli
