#include "common/base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "common/base/crypto.hpp"
#include "common/base/fail.hpp"
#include "common/base/file_changes.hpp"
#include "common/base/text.hpp"

namespace clpool {
namespace {

[[noreturn]] void fail_file(std::string_view verb, const std::filesystem::path& path) {
  fail_errno(fmt::format("cannot {} {}", verb, printable(path.string())));
}

/// Gives an open file one more name. False if that is taken.
bool link_open_file(const Fd& file, const std::filesystem::path& name, const std::filesystem::path& reported) {
  const auto open_file = fmt::format("/proc/self/fd/{}", file.get());
  if (::linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
  if (errno != EEXIST) fail_file("write", reported);
  return false;
}

std::string read_to_end(const Fd& file, const std::filesystem::path& path, std::uint64_t limit) {
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (const auto count = ::read(file.get(), block.data(), block.size())) {
    if (count < 0) fail_file("read", path);
    bytes.append(block.data(), static_cast<std::size_t>(count));
    if (bytes.size() > limit) {
      fail(ErrorKind::limit, "{} is larger than the limit of {}", printable(path.string()), format_bytes(limit));
    }
  }
  return bytes;
}

}  // namespace

std::string read_file(const std::filesystem::path& path, std::uint64_t limit) {
  constexpr int attempts = 3;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) fail_file("read", path);
    const auto before = stat_of(file.get());
    auto bytes = read_to_end(file, path, limit);
    if (!S_ISREG(before.st_mode) || !was_written(before, stat_of(file.get()))) return bytes;
  }
  fail(ErrorKind::io, "{} changed while it was being read; try again once nothing is writing to it",
       printable(path.string()));
}

std::string file_stamp(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return "";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

AtomicFile::AtomicFile(std::filesystem::path path, mode_t mode) : path_(std::move(path)) {
  // Not made absolute: that may lead through another mount, and a file cannot be linked from one to the other.
  const auto folder = path_.has_parent_path() ? path_.parent_path() : ".";
  temporary_ = folder / (".clpool-" + hex(random_bytes(8)));
  fd_ = Fd(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
  if (!fd_ && errno == EOPNOTSUPP) {
    fd_ = Fd(::open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode));
    named_ = static_cast<bool>(fd_);
  }
  if (!fd_) fail_file("write", path_);
}

AtomicFile::~AtomicFile() {
  if (named_) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count = ::write(fd_.get(), bytes.data(), bytes.size());
    if (count < 0) fail_file("write", path_);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void AtomicFile::sync() {
  if (::fsync(fd_.get()) != 0) fail_file("write", path_);
}

void AtomicFile::commit() {
  // NFS, where the file has a name all along, reports a full disk only when a descriptor is closed.
  if (named_ && ::close(::fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0)) != 0) fail_file("write", path_);
  // Only a replacement goes by a temporary name, which a kill would leave behind.
  if (!named_ && link_open_file(fd_, path_, path_)) return;
  named_ = named_ || link_open_file(fd_, temporary_, path_);
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail_file("write", path_);
  named_ = false;
}

bool AtomicFile::commit_new() {
  sync();
  if (!link_open_file(fd_, path_, path_)) return false;
  if (const Fd folder(::open(temporary_.parent_path().c_str(), O_RDONLY | O_CLOEXEC)); folder) ::fsync(folder.get());
  return true;
}

}  // namespace clpool
