#include "daemon/monitoring/log_file.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <tuple>

#include "common/base/fail.hpp"
#include "common/base/file_changes.hpp"
#include "common/base/text.hpp"

namespace clpool {

off_t LogFile::open_at_end() {
  // The owner, or logrotate, may have taken the file away.
  if (!file_ || !is_still_at(file_.get(), path_))
    file_ = Fd(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file_) fail_errno(fmt::format("cannot open {}", printable(path_.string())));
  return ::lseek(file_.get(), 0, SEEK_END);
}

void LogFile::rotate() {
  const auto numbered = [&](int age) {
    return age == 0 ? path_ : std::filesystem::path(path_).replace_extension(fmt::format("{}.log", age));
  };
  for (int age = old_files_; age > 0; --age) std::rename(numbered(age - 1).c_str(), numbered(age).c_str());
  file_ = {};
}

void LogFile::append(std::string_view lines) {
  auto size = open_at_end();
  if (static_cast<std::uint64_t>(size) + lines.size() > max_bytes_) {
    rotate();
    size = open_at_end();
  }
  const auto written = ::write(file_.get(), lines.data(), lines.size());
  if (written == std::ssize(lines)) return;
  const int cause = written < 0 ? errno : ENOSPC;
  std::ignore = ::ftruncate(file_.get(), size);
  errno = cause;
  fail_errno(fmt::format("cannot write {}", printable(path_.string())));
}

}  // namespace clpool
