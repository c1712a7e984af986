#include "coordinator/trace/spool.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <clpool/trace.hpp>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <thread>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool {
namespace {

/// Pages double in size between these, so that a short process takes little room.
constexpr std::size_t first_page_bytes = 64U << 10U;
constexpr std::size_t usual_page_bytes = 4U << 20U;
/// A process waits when it is this far ahead of the collector, which deletes the pages that it has read.
constexpr std::uint64_t max_unread_pages = 16;
constexpr std::chrono::seconds collector_timeout{30};

class SpoolWriter {
 public:
  explicit SpoolWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}
  const std::filesystem::path& folder() const { return folder_; }

  void add(const trace::Record& record) {
    const std::lock_guard lock(mutex_);
    if (failed_) return;
    try {
      if (pages_ == 0) begin();
      append(record);
    } catch (const std::exception& error) {
      failed_ = true;
      const auto line = fmt::format("clpool: the trace of process {} ends here: {}\n", ::getpid(), error.what());
      std::fputs(line.c_str(), stderr);
    }
  }

 private:
  void begin() {
    // A process id alone may come twice: after an exec, or from two namespaces.
    name_ = fmt::format("{}-{}", Clock::now().time_since_epoch().count(), ::getpid());
    append({.kind = trace::Record::Kind::process,
            .owner = static_cast<std::uint64_t>(::getpid()),
            .text = program_invocation_short_name});
  }

  void append(const trace::Record& record) {
    const std::size_t size = record.encoded_size();
    if (size > page_.size() - used_)
      turn_page(std::max(size, std::clamp(2 * page_.size(), first_page_bytes, usual_page_bytes)));
    record.encode(page_.subspan(used_));
    used_ += size;
  }

  void await_collector() const {
    if (pages_ < max_unread_pages) return;
    const auto oldest = folder_ / trace::page_name(name_, pages_ - max_unread_pages);
    for (const auto limit = Clock::now() + collector_timeout; std::filesystem::exists(oldest);) {
      if (Clock::now() >= limit) fail(ErrorKind::io, "nothing collects it");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  void turn_page(std::size_t size) {
    if (!page_.empty()) ::munmap(page_.data(), page_.size());
    await_collector();
    const auto path = folder_ / trace::page_name(name_, pages_++);
    const auto cannot_write = "cannot write " + printable(path.string());
    const Fd file(::open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
    if (!file) fail_errno(cannot_write);
    // Without its blocks, a full disk would be a SIGBUS later.
    errno = ::posix_fallocate(file.get(), 0, static_cast<off_t>(size));
    if (errno != 0) fail_errno(cannot_write);
    void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
    if (memory == MAP_FAILED) fail_errno(cannot_write);
    page_ = {static_cast<std::byte*>(memory), size};
    used_ = 0;
  }

  const std::filesystem::path folder_;
  std::mutex mutex_;
  std::string name_;
  std::uint64_t pages_ = 0;
  std::span<std::byte> page_;
  std::size_t used_ = 0;
  bool failed_ = false;
};

/// Never freed, as exit handlers may still call the library. A forked child gets a new one.
SpoolWriter* own_spool = nullptr;

bool start_spool() {
  const char* folder = ::secure_getenv(trace::spool_variable);
  if (folder == nullptr || *folder == '\0') return false;
  own_spool = new SpoolWriter(folder);
  ::pthread_atfork(nullptr, nullptr, [] { own_spool = new SpoolWriter(own_spool->folder()); });
  return true;
}

}  // namespace

bool is_traced() {
  static const bool traced = start_spool();
  return traced;
}

void trace::spool(const Record& record) noexcept { own_spool->add(record); }

}  // namespace clpool
