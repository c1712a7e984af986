#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <optional>

#include "tests/library/fixture.hpp"

// The sanitizers do not survive a forked child that starts threads.
#ifndef CLPOOL_SANITIZED
namespace clpool::testing {
namespace {

bool adds_on(const Session& session) {
  // Large enough to need lanes.
  auto values = counting<int>(1U << 18U);
  const auto buffer = session.upload(values);
  auto list = session.list();
  list.dispatch(session.kernel(test_source(), "add"), {values.size()}, {buffer, 5}).read(buffer, values);
  return !session.submit(list).wait().error && values == counting<int>(values.size(), 6);
}

bool holds_in_child(const std::function<bool()>& test) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(100);
    try {
      ::_exit(test() ? 0 : 1);
    } catch (...) {
      ::_exit(2);
    }
  }
  int status = 1;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

TEST_CASE("a forked child may drop its parent's objects or connect again, but not use its parent's session") {
  std::optional pool = Pool::local({test_source()});
  std::optional session = pool->connect();
  REQUIRE(adds_on(*session));
  std::optional buffer = session->upload(counting<int>(4));
  const Event gate = session->event();
  auto held = session->list();
  const Future pending = session->new_queue().submit(held.wait(gate, std::chrono::hours(1)));

  CHECK(holds_in_child([&] {
    buffer.reset();
    session.reset();
    pool.reset();
    return pending.wait().error->kind() == ErrorKind::lost;
  }));
  CHECK(holds_in_child([&] {
    try {
      session->buffer<int>(1);
    } catch (const Error& error) {
      return error.kind() == ErrorKind::lost && adds_on(pool->connect());
    }
    return false;
  }));

  std::atomic<bool> stop = false;
  auto busy = std::async(std::launch::async, [&] {
    bool right = true;
    while (!stop) right = right && adds_on(*session) && !pool->devices().empty();
    return right;
  });
  for (int round = 0; round < 5; ++round) CHECK(holds_in_child([&] { return adds_on(pool->connect()); }));
  stop = true;
  CHECK(busy.get());
  gate.signal();
  CHECK(!pending.wait().error);
}

}  // namespace clpool::testing
#endif
