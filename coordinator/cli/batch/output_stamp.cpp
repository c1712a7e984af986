#include "coordinator/cli/batch/output_stamp.hpp"

#include <fcntl.h>

#include <vector>

#include "common/base/fail.hpp"
#include "common/base/file_changes.hpp"
#include "coordinator/cli/arrays/file_bytes.hpp"

namespace clpool::cli {
namespace {

void add_word(std::string& words, std::string_view word) { words.append(words.empty() ? "" : " ").append(word); }

void add_status(OutputStamp& stamp, const struct stat& status) {
  const auto at = [](auto number, timespec time) {
    return fmt::format("{}@{}.{:09}", number, time.tv_sec, time.tv_nsec);
  };
  add_word(stamp.times, at(status.st_size, status.st_mtim));
  add_word(stamp.inodes, at(status.st_ino, status.st_ctim));
}

}  // namespace

OutputStamp OutputStamp::of(std::span<const int> files) {
  OutputStamp stamp;
  for (const int file : files) {
    const auto status = stat_of(file);
    add_status(stamp, status);
    add_word(stamp.checksums, fmt::format("{:016x}", checksum_of(file, status.st_size)));
  }
  return stamp;
}

bool OutputStamp::matches(std::span<const std::filesystem::path> paths) const {
  OutputStamp now;
  for (const auto& path : paths) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) return false;
    add_status(now, status);
  }
  if (now.times != times) return false;
  if (now.inodes == inodes || checksums.empty()) return true;

  std::vector<Fd> owners;
  std::vector<int> files;
  files.reserve(paths.size());
  for (const auto& path : paths) files.push_back(owners.emplace_back(::open(path.c_str(), O_RDONLY | O_CLOEXEC)).get());
  try {
    return of(files).checksums == checksums;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace clpool::cli
