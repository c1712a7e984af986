#include "worker/sandbox/sandbox.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <functional>
#include <thread>

#include "common/base/fd.hpp"
#include "tests/allowlist/scratch.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

bool opens(const std::filesystem::path& path, int flags = O_RDONLY) {
  return Fd(::open(path.c_str(), flags, 0600)).get() >= 0;
}
bool makes_socket(int domain, int type) { return Fd(::socket(domain, type, 0)).get() >= 0; }

struct SandboxedNode {
  /// Whether `attempt` succeeds in a process that has entered the sandbox.
  bool can(const std::function<bool()>& attempt, SandboxUse use = SandboxUse::driver) const {
    const pid_t child = ::fork();
    if (child == 0) {
      ::setenv("CLPOOL_HOME", (files.root / "link").c_str(), 1);
      ::setenv("HOME", (files.root / "user").c_str(), 1);
      ::setenv("LD_LIBRARY_PATH", (files.root.string() + ":" + hidden_driver.parent_path().string()).c_str(), 1);
      [&]() noexcept {
        enter_sandbox(use);
        ::_exit(attempt() ? 0 : 1);
      }();
    }
    int status = 0;
    REQUIRE(::waitpid(child, &status, 0) == child);
    REQUIRE(WIFEXITED(status));
    return WEXITSTATUS(status) == 0;
  }

  SandboxedNode() { std::filesystem::create_directory_symlink("node", files.root / "link"); }

  Scratch files;
  std::filesystem::path key = files.write("node/node.key", "secret");
  std::filesystem::path build = files.write("node/cache/builds/one", "checked code");
  std::filesystem::path user_key = files.write("user/.ssh/id", "secret");
  std::filesystem::path driver = files.write("user/vendor/libdriver.so", "code");
  std::filesystem::path hidden_driver = files.write("user/.local/lib/libdriver.so", "code");
};

}  // namespace

TEST_CASE_METHOD(SandboxedNode, "the sandbox keeps out the node's files and the network") {
  if (const auto gaps = sandbox_gaps(); !gaps.empty()) {
    WARN(gaps);
    return;
  }
  const auto use = GENERATE(SandboxUse::driver, SandboxUse::compiler);
  const auto parent = "/proc/" + std::to_string(::getpid());
  for (const auto& secret : {key, files.root / "link/node.key", build, user_key, std::filesystem::path(parent + "/mem"),
                             std::filesystem::path(parent + "/root" + key.string())}) {
    INFO(secret);
    CHECK(!can([&] { return opens(secret); }, use));
  }
  for (const auto& file : {key, build, driver, files.root / "new"}) {
    INFO(file);
    CHECK(!can([&] { return opens(file, O_WRONLY | O_CREAT); }, use));
  }
  CHECK(!can([&] { return ::link(key.c_str(), (files.root / "node/cache/drivers/key").c_str()) == 0; }, use));
  for (const int domain : {AF_INET, AF_INET6, AF_PACKET, AF_NETLINK})
    CHECK(!can([&] { return makes_socket(domain, SOCK_STREAM) || makes_socket(domain, SOCK_DGRAM); }, use));
}

TEST_CASE_METHOD(SandboxedNode, "the sandbox leaves a driver what it needs") {
  CHECK(can([&] { return opens(driver) && opens(hidden_driver) && opens("/proc/cpuinfo") && opens("/sys"); }));
  CHECK(can([] { return opens("/dev/null", O_RDWR) && makes_socket(AF_UNIX, SOCK_SEQPACKET); }));
  // NOLINTNEXTLINE(bugprone-command-processor): drivers run commands too.
  CHECK(can([] { return std::system("cd \"$TMPDIR\" && mkdir a && echo x >f && mv f a/f && rm -r a") == 0; }));
  CHECK(can([] {
    bool named = false;
    std::thread([&] { named = opens("/proc/thread-self/comm", O_WRONLY | O_CREAT | O_TRUNC); }).join();
    return named;
  }));
}

}  // namespace clpool
