// The Asio of Debian 12 does not know that Clang has standard coroutines.
#define ASIO_HAS_CO_AWAIT 1
#define ASIO_HAS_STD_COROUTINE 1

#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>
#include <clpool/asio.hpp>
#include <future>
#include <thread>

#include "tests/library/fixture.hpp"

namespace clpool::testing {

using namespace std::chrono_literals;

TEST_CASE_METHOD(Fixture, "events order queues, whichever is submitted first") {
  const auto x = session.buffer<int>(1);
  const auto y = session.buffer<int>(1);
  const auto there = session.event();
  const auto back = session.event();
  const auto first = session.submit(session.list().wait(there).copy(x, y).signal(back));
  const auto second =
      session.new_queue().submit(session.list().fill(x, 5).signal(there).reset(there).wait(back).fill(x, 6));
  second.get();
  first.get();
  CHECK(contents(y)[0] == 5);
  CHECK(contents(x)[0] == 6);
}

TEST_CASE_METHOD(Fixture, "the host signals an event, and a held write takes its bytes only then") {
  const auto x = session.buffer<int>(1);
  const auto go = session.event();
  std::vector host{1};
  const auto held = session.new_queue().submit(session.list().wait(go, 1h).write(x, host));
  CHECK(contents(x)[0] == 0);
  CHECK(!held.ready());
  host[0] = 2;
  const std::jthread other([&] { go.signal(); });
  held.get();
  CHECK(contents(x)[0] == 2);
}

TEST_CASE_METHOD(Fixture, "a wait that nothing satisfies is an error") {
  const auto a = session.event();
  const auto b = session.event();
  a.signal();
  a.reset();
  const auto one = session.submit(session.list().barrier().wait(a, 20ms).signal(b));
  const auto two = session.new_queue().submit(session.list().wait(b, 40ms).signal(a));
  REQUIRE_ERROR(one.get(), stuck_wait, "command 1 (wait)");
  REQUIRE_ERROR(two.get(), stuck_wait);
}

TEST_CASE_METHOD(Fixture, "a failure poisons its queue and what it wrote, until it is acknowledged") {
  const auto written = session.buffer<int>(1);
  const auto untouched = session.upload(std::vector{9});
  const auto large = session.buffer<int>(1 << 20);
  const auto other = session.new_queue();
  std::vector<int> small_host(1);
  auto large_host = counting<int>(large.size());

  const auto failed = session.submit(session.list().barrier().dispatch(kernel("scatter"), {1}, {written, untouched}));
  const auto pipelined = session.submit(session.list().barrier());
  REQUIRE_ERROR(pipelined.get(), poisoned, "out of bounds");
  CHECK(failed.wait().status(1) == CommandStatus::failed);
  REQUIRE_ERROR(run(session.list().write(large, large_host).read(large, large_host)), poisoned);
  other.submit(session.list().read(untouched, small_host)).get();
  REQUIRE_ERROR(other.submit(session.list().read(written, small_host)).get(), poisoned, "another queue");

  session.queue().acknowledge();
  other.acknowledge();
  CHECK(contents(written)[0] == 0);
  CHECK((contents(large) == std::vector<int>(large.size())));
  CHECK((contents(session.upload(large_host)) == counting<int>(large.size())));
}

TEST_CASE_METHOD(Fixture, "an endless kernel ends at its deadline, and costs only its session") {
  const Fixture bystander;
  const auto kept = bystander.session.upload(std::vector{3});
  const auto x = session.buffer<int>(2);
  const auto endless = session.submit(session.list().dispatch(kernel("endless"), {1}, {x}, {.timeout = 300ms}));
  const auto behind = session.submit(session.list().barrier());
  REQUIRE_ERROR(endless.get(), timeout, "endless", "0.3 s");
  REQUIRE_ERROR(behind.get(), lost, "deadline");
  REQUIRE_ERROR(contents(x), lost);
  CHECK(bystander.contents(kept)[0] == 3);
}

TEST_CASE_METHOD(Fixture, "cancelling a list that has not started keeps the session") {
  const auto x = session.buffer<int>(1);
  const auto held = session.submit(session.list().wait(session.event(), 1h).fill(x, 1));
  held.cancel();
  REQUIRE_ERROR(held.get(), cancelled);
  session.queue().acknowledge();
  CHECK(contents(x)[0] == 0);
}

TEST_CASE_METHOD(Fixture, "cancelling stops a running kernel, even with uploads queued behind it") {
  const auto x = session.buffer<int>(2);
  const auto host = counting<int>(20 << 20);
  const auto large = session.buffer<int>(host.size());
  const auto running = session.submit(session.list().dispatch(kernel("endless"), {1}, {x}));
  const auto behind = session.submit(session.list().write(large, host));
  // Once the ring is full, the executor is past the dispatch.
  while (behind.progress().bytes_moved == 0) running.wait_for(10ms);
  running.wait_for(200ms);
  running.cancel();
  REQUIRE_ERROR(running.get(), cancelled);
  CHECK(behind.wait().error);
}

TEST_CASE_METHOD(Fixture, "cancelling a long replay of brief commands keeps the session") {
  const auto x = session.buffer<int>(1);
  auto nothing = session.recording();
  nothing.begin().update(x.bytes(0, 0), std::span<const std::byte>());
  nothing.end();
  const auto running = session.submit(session.list().replay(nothing, {}, std::uint64_t{1} << 32U));
  CHECK_FALSE(running.wait_for(100ms));
  running.cancel();
  REQUIRE_ERROR(running.get(), cancelled);
  session.queue().acknowledge();
  CHECK(contents(x)[0] == 0);
}

TEST_CASE_METHOD(Fixture, "small replays of a large recording cannot pile up on the worker") {
  auto wide = session.recording();
  wide.begin();
  for (int i = 0; i < 8192; ++i) wide.commands().fill(session.buffer<int>(1), 1);
  wide.end();
  auto nothing = session.recording();
  nothing.begin().barrier();
  nothing.end();
  session.submit(session.list()).get();
  const auto running = session.new_queue().submit(session.list().replay(nothing, {}, std::uint64_t{1} << 32U));
  std::vector<Future> replays;
  while (replays.size() < 513) replays.push_back(session.submit(session.list().replay(wide, {}, 0)));
  running.cancel();
  CHECK_FALSE(replays[511].wait().error);
  REQUIRE_ERROR(replays[512].get(), limit, "unfinished lists");
}

TEST_CASE_METHOD(Fixture, "a listener is called with nobody waiting, and may submit") {
  const auto x = session.buffer<int>(1);
  std::promise<int> seen;
  session.submit(session.list().fill(x, 4)).then([&](const Report&) { seen.set_value(contents(x)[0]); });
  CHECK(seen.get_future().get() == 4);
}

TEST_CASE("closing a session ends what has not ended") {
  std::optional<Fixture> fixture(std::in_place);
  const auto held = fixture->session.submit(fixture->session.list().wait(fixture->session.event(), 1h));
  fixture.reset();
  REQUIRE_ERROR(held.get(), lost, "closed");
}

asio::awaitable<int> fill_and_read(Session session) {
  const auto x = session.buffer<int>(1);
  std::vector<int> host(1);
  const auto list = session.submit(session.list().fill(x, 8).read(x, host));
  co_await async_wait(list, asio::use_awaitable);
  co_return host[0];
}

TEST_CASE_METHOD(Fixture, "Asio's completion tokens work") {
  asio::io_context context;
  auto result = asio::co_spawn(context, fill_and_read(session), asio::use_future);
  context.run();
  CHECK(result.get() == 8);
  REQUIRE_ERROR(async_wait(session.submit(session.list().wait(session.event(), 1ms)), asio::use_future).get(),
                stuck_wait);
}

TEST_CASE_METHOD(Fixture, "many threads share a session") {
  const auto add = kernel("add");
  std::vector<std::future<bool>> threads;
  for (int thread = 1; thread <= 6; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      const auto queue = session.new_queue();
      for (int round = 0; round < 60; ++round) {
        auto host = counting<int>(round % 20 == 0 ? 200'000 : 50, round);
        const auto x = session.buffer<int>(host.size());
        queue.submit(session.list().write(x, host).dispatch(add, {x.size()}, {x, thread}));
        queue.submit(session.list().read(x, host)).get();
        if (host != counting<int>(host.size(), round + thread)) return false;
      }
      return true;
    }));
  }
  for (auto& thread : threads) CHECK(thread.get());
}

TEST_CASE_METHOD(Fixture, "far more lists than the window holds can be in flight") {
  const auto x = session.buffer<int>(10'000);
  const auto add = kernel("add");
  std::vector<int> host(x.size());
  for (int i = 0; i < 6000; ++i) session.submit(session.list().dispatch(add, {1}, {x, 1}).read(x, host));
  CHECK(contents(x)[0] == 6000);
}

}  // namespace clpool::testing
