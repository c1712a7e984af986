#include "common/base/file_changes.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "common/base/fail.hpp"

namespace clpool {

struct stat stat_of(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) fail_errno("cannot read a file's size and times");
  return status;
}

bool was_written(const struct stat& before, const struct stat& after) {
  const auto differ = [](timespec a, timespec b) { return a.tv_sec != b.tv_sec || a.tv_nsec != b.tv_nsec; };
  // A writer can set the time of modification back, but not that of the last change, which also moves with the links.
  return before.st_size != after.st_size || differ(before.st_mtim, after.st_mtim) ||
         (before.st_nlink == after.st_nlink && differ(before.st_ctim, after.st_ctim));
}

// Linux updates the times when a mapped page is first written after it was saved to disk, and not on further writes.
bool times_show_writes(int fd) {
  struct statfs disk{};
  if (::fstatfs(fd, &disk) != 0 || disk.f_type == TMPFS_MAGIC) return false;
  // A lease is granted only if nobody has the file open for writing. Its usual signal would end this process.
  ::fcntl(fd, F_SETSIG, SIGURG);
  if (::fcntl(fd, F_SETLEASE, F_RDLCK) == 0) {
    ::fcntl(fd, F_SETLEASE, F_UNLCK);
    return true;
  }
  if (errno == EAGAIN && disk.f_type != NFS_SUPER_MAGIC) return false;
  // There are no leases on this disk, or the file is another user's. Once its pages are saved, each next write shows.
  ::fdatasync(fd);
  return true;
}

bool is_still_at(int fd, const std::filesystem::path& path) {
  struct stat named{};
  return ::stat(path.c_str(), &named) == 0 && stat_of(fd).st_ino == named.st_ino;
}

}  // namespace clpool
