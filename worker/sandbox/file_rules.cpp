#include "worker/sandbox/file_rules.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

namespace fs = std::filesystem;

// Newer than the headers of Debian 12.
struct RulesetAttributes {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
  std::uint64_t scoped = 0;
};
constexpr std::uint64_t right_to_truncate = 1U << 14U;
constexpr int version_with_truncate = 3;
constexpr std::uint64_t scope_abstract_sockets_and_signals = 3;
constexpr int version_with_scopes = 6;

constexpr std::uint64_t rights_to_read = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr std::uint64_t rights_on_files = rights_to_read | LANDLOCK_ACCESS_FS_WRITE_FILE | right_to_truncate;
constexpr std::uint64_t rights_to_make_devices = LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK;

long landlock_version() { return ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION); }

std::uint64_t rights_for(FileRules::Access access) {
  switch (access) {
    case FileRules::Access::list:
      return LANDLOCK_ACCESS_FS_READ_DIR;
    case FileRules::Access::read:
      return rights_to_read;
    case FileRules::Access::write:
      return rights_on_files;
    case FileRules::Access::own:
      break;
  }
  return ~rights_to_make_devices;
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

}  // namespace

// Version 1 forbids every move between folders, and PoCL fills its cache that way.
bool FileRules::supported() { return landlock_version() >= 2; }

FileRules::FileRules() {
  const auto version = landlock_version();
  handled_ = (LANDLOCK_ACCESS_FS_REFER * 2 - 1) | (version >= version_with_truncate ? right_to_truncate : 0);
  const RulesetAttributes attributes{handled_, 0,
                                     version >= version_with_scopes ? scope_abstract_sockets_and_signals : 0};
  ruleset_ = Fd(static_cast<int>(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
  if (!ruleset_) fail_errno("cannot make the sandbox's file rules");
}

void FileRules::grant(const fs::path& path, Access access) {
  const Fd file(::open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  // A disk's device would show every file on it.
  if (!file || ::fstat(file.get(), &status) != 0 || S_ISBLK(status.st_mode)) return;
  const landlock_path_beneath_attr rule{
      rights_for(access) & handled_ & (S_ISDIR(status.st_mode) ? ~0ULL : rights_on_files), file.get()};
  // A rule that the kernel turns down only leaves the file out of reach.
  ::syscall(SYS_landlock_add_rule, ruleset_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

// Landlock can only grant, so the way to a hidden path is opened up, and everything beside that way is granted.
void FileRules::grant_except(const fs::path& folder, const std::set<fs::path>& hidden, Access access) {
  std::error_code unreadable;
  for (fs::directory_iterator entry(folder, unreadable), end; entry != end; entry.increment(unreadable)) {
    const auto& path = entry->path();
    if (entry->is_symlink(unreadable) || hidden.contains(path)) continue;
    const auto next = hidden.upper_bound(path);
    if (next != hidden.end() && lies_within(*next, path)) {
      grant_except(path, hidden, access);
    } else {
      grant(path, access);
    }
  }
}

void FileRules::enforce() {
  if (::syscall(SYS_landlock_restrict_self, ruleset_.get(), 0) != 0) fail_errno("cannot enter the sandbox");
}

}  // namespace clpool
