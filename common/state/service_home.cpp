#include "common/state/service_home.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/state/config.hpp"

namespace clpool {
namespace {

/// Children, and `Home::find` once root is given up, learn of the folders as they would from systemd.
void adopt_service_folders(const Home& service) {
  ::umask(022);
  // The config stays root's, so the service cannot write it.
  std::filesystem::create_directories(service.config.parent_path());
  Config::write_template(service.config);
  ::setenv("STATE_DIRECTORY", service.state.c_str(), 1);
  ::setenv("CONFIGURATION_DIRECTORY", service.config.parent_path().c_str(), 1);
  ::setenv("CACHE_DIRECTORY", service.cache.c_str(), 1);
}

}  // namespace

std::optional<Home> service_home() {
  struct stat folder{};
  if (::stat(service_state_folder, &folder) != 0 || (::geteuid() != 0 && ::geteuid() != folder.st_uid)) return {};
  // The root of a user namespace may have no right to it.
  if (::access(service_state_folder, X_OK) != 0) return {};
  return Home{service_state_folder, "/etc/clpool/config.toml", "/var/cache/clpool"};
}

Home enter_home() {
  auto home = Home::find();
  struct stat folder{};
  if (::geteuid() != 0 || ::stat(home.state.c_str(), &folder) != 0 || folder.st_uid == 0) return home;
  if (const auto service = service_home(); service && service->config == home.config) adopt_service_folders(*service);

  // The user's groups give it the GPU.
  const passwd* user = ::getpwuid(folder.st_uid);
  const int groups = user != nullptr ? ::initgroups(user->pw_name, folder.st_gid) : ::setgroups(0, nullptr);
  if (groups != 0 || ::setgid(folder.st_gid) != 0 || ::setuid(folder.st_uid) != 0)
    fail_errno(fmt::format("cannot act as the owner of {}", printable(home.state.string())));
  return Home::find();
}

bool acts_for_service() {
  try {
    return Home::find().state == service_state_folder;
  } catch (const Error&) {
    // A program that names its node's folder needs no HOME.
    return false;
  }
}

std::string own_command(std::string_view words) {
  return fmt::format("`{}clpool {}`", acts_for_service() ? "sudo " : "", words);
}

}  // namespace clpool
