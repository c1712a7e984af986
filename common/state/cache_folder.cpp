#include "common/state/cache_folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace clpool {
namespace {

namespace fs = std::filesystem;

struct CachedFile {
  fs::path path;
  std::uint64_t bytes = 0;
  std::pair<time_t, long> used;
};

std::vector<CachedFile> cached_files(const fs::path& folder) {
  std::vector<CachedFile> files;
  std::error_code gone;
  for (fs::recursive_directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
    struct stat status{};
    if (::lstat(entry->path().c_str(), &status) != 0 || S_ISDIR(status.st_mode)) continue;
    const std::pair read(status.st_atim.tv_sec, status.st_atim.tv_nsec);
    const std::pair written(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    files.push_back({entry->path(), static_cast<std::uint64_t>(status.st_size), std::max(read, written)});
  }
  return files;
}

}  // namespace

void trim_cache_folder(const fs::path& folder, std::uint64_t max_bytes, std::size_t max_files) {
  auto files = cached_files(folder);
  std::ranges::sort(files, std::greater(), &CachedFile::used);
  std::uint64_t bytes = 0;
  for (std::size_t newer = 0; newer < files.size(); ++newer) {
    bytes += files[newer].bytes;
    if (bytes <= max_bytes && newer < max_files) continue;
    ::unlink(files[newer].path.c_str());
    auto parent = files[newer].path.parent_path();
    while (parent != folder && ::rmdir(parent.c_str()) == 0) parent = parent.parent_path();
  }
}

}  // namespace clpool
