#include <poll.h>

#include <clpool/clpool.hpp>
#include <csignal>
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

TEST_CASE_METHOD(RunningNode, "disallow stops a replay that is under way, and the session keeps its buffers") {
  allow_fill("1");
  const auto session = Pool::open(home).connect();
  const auto buffer = session.buffer<int>(1);
  auto step = session.recording();
  step.begin().dispatch(session.kernel("fill"), {1}, {buffer});
  step.end();
  const auto running = session.submit(session.list().replay(step, {}, std::uint64_t{1} << 32U));
  while (running.progress().dispatches_done == 0) REQUIRE_FALSE(running.wait_for(std::chrono::milliseconds(20)));

  command({"disallow", "fill"});
  REQUIRE(running.wait_for(patience));
  REQUIRE_ERROR(running.get(), not_allowed, "fill");
  std::vector<int> result(1);
  session.queue().acknowledge();
  session.submit(session.list().read(buffer, result)).get();
  CHECK(result[0] == 1);
}

TEST_CASE_METHOD(RunningNode, "a worker that freezes with only chunks left to send is given up") {
  const auto session = Pool::open(home).connect();
  // It all fits in the worker's ring, so the outcome does not wait for the lanes.
  std::vector<int> result(std::size_t{8} << 20U);
  const auto buffer = session.buffer<int>(result.size());
  session.submit(session.list().fill(buffer, 7)).get();
  const auto reading = session.submit(session.list().read(buffer, result));
  while (reading.progress().bytes_moved < buffer.size_bytes() / 4 && !reading.ready()) std::this_thread::yield();
  ::kill(daemon->pid(), SIGSTOP);
  REQUIRE(reading.wait_for(patience));
  if (const auto& error = reading.wait().error) {
    CHECK(error->kind() == ErrorKind::lost);
  } else {
    CHECK(result.back() == 7);
  }
}

}  // namespace clpool
