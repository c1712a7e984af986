#include <poll.h>

#include <clpool/clpool.hpp>
#include <thread>

#include "common/base/process.hpp"
#include "tests/allowlist/scratch.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

struct RunningNode {
  RunningNode() {
    command({"init", "--name", "big"});
    daemon.emplace(helper_program("clpoold"), options({"--listen", "127.0.0.1:0"}));
    const auto deadline = Clock::now() + patience;
    while (!Pool::open(home).nodes().front().online) {
      REQUIRE(Clock::now() < deadline);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  Process::Options options(std::vector<std::string> words) const {
    return {.arguments = std::move(words), .environment = {"CLPOOL_HOME=" + home.string()}};
  }

  void command(std::vector<std::string> words) const {
    Process process(helper_program("clpool"), options(std::move(words)));
    wait_for(process.channel(), POLLRDHUP, Clock::now() + patience);
    REQUIRE(process.end() == "exit status 0");
  }

  void allow_fill(const std::string& value) const {
    command({"allow", files.write("fill.cl", "kernel void fill(global int* x) { *x = " + value + "; }")});
  }

  static constexpr std::chrono::seconds patience{120};
  Scratch files;
  std::filesystem::path home = files.root / "home";
  std::optional<Process> daemon;
};

}  // namespace

TEST_CASE_METHOD(RunningNode, "the owner's changes reach a session that has the kernel built") {
  allow_fill("1");
  const auto session = Pool::open(home).connect();
  const auto buffer = session.buffer<int>(1);
  const auto run = [&](const Kernel& kernel) {
    std::vector<int> result(1);
    session.queue().acknowledge();
    session.submit(session.list().dispatch(kernel, {1}, {buffer}).read(buffer, result)).get();
    return result[0];
  };
  const auto first = session.kernel("fill");
  CHECK(run(first) == 1);

  command({"disallow", "fill"});
  REQUIRE_ERROR(run(first), not_allowed, "fill");
  allow_fill("1");
  CHECK(run(first) == 1);

  allow_fill("2");
  REQUIRE_ERROR(run(first), not_allowed, "fill");
  CHECK(run(session.kernel("fill")) == 2);
}

}  // namespace clpool
