#include "worker/sandbox/driver_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/base/fail.hpp"
#include "common/base/fd.hpp"
#include "common/state/cache_folder.hpp"

namespace clpool {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t driver_cache_bytes = 1U << 30U;
/// A temporary folder may be in memory.
constexpr std::uint64_t temporary_cache_bytes = 64U << 20U;
constexpr std::size_t driver_cache_files = 20'000;
constexpr std::chrono::minutes pause_between_trims{5};

struct DriverCache {
  fs::path folder;
  std::uint64_t max_bytes = 0;
};

DriverCache& chosen_cache() {
  static DriverCache cache;
  return cache;
}

bool has_room_for_a_build(const fs::path& folder) {
  constexpr std::uint64_t bytes = 4U << 20U;
  constexpr std::uint64_t files = 32;
  struct statvfs disk{};
  return ::statvfs(folder.c_str(), &disk) == 0 && disk.f_bavail * disk.f_frsize >= bytes &&
         (disk.f_files == 0 || disk.f_favail >= files);
}

/// Drivers load code from it, so one that another user made will not do.
bool make_own_temporary(const fs::path& folder) {
  ::mkdir(folder.c_str(), 0700);
  struct stat status{};
  return ::lstat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid() && S_ISDIR(status.st_mode) &&
         (status.st_mode & 077U) == 0;
}

bool make_in_home(const Home& home) {
  try {
    for (const auto& folder : {home.cache, home.cache / "drivers"}) create_private_folder(folder);
    return true;
  } catch (const Error&) {
    return false;
  }
}

DriverCache find_driver_cache(const std::optional<Home>& home) {
  std::optional<DriverCache> usual;
  if (home && make_in_home(*home)) usual = {home->cache / "drivers", driver_cache_bytes};
  if (usual && has_room_for_a_build(usual->folder)) return *usual;
  for (std::error_code absent; const auto& parent : {fs::temp_directory_path(absent), fs::path("/dev/shm")}) {
    const auto folder = parent / fmt::format("clpool-drivers-{}", ::geteuid());
    if (has_room_for_a_build(parent) && make_own_temporary(folder)) return {folder, temporary_cache_bytes};
  }
  if (!usual) fail(ErrorKind::io, "the OpenCL driver has no folder for its cache; free some space, or set TMPDIR");
  return *usual;
}

}  // namespace

fs::path choose_driver_cache(const std::optional<Home>& home) {
  chosen_cache() = find_driver_cache(home);
  return chosen_cache().folder;
}

bool driver_cache_is_full() { return !chosen_cache().folder.empty() && !has_room_for_a_build(chosen_cache().folder); }

void trim_driver_cache() {
  const auto& [folder, max_bytes] = chosen_cache();
  if (folder.empty()) return;
  // Executors come and go, so a file tells when one of them last did it.
  const auto stamp = folder / "trimmed";
  std::error_code absent;
  const auto last = fs::last_write_time(stamp, absent);
  if (!absent && std::chrono::abs(fs::file_time_type::clock::now() - last) < pause_between_trims) return;
  trim_cache_folder(folder, max_bytes, driver_cache_files);
  const Fd touched(::open(stamp.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
}

}  // namespace clpool
