#include "tests/library/fixture.hpp"

namespace clpool::testing {
namespace {

using namespace std::chrono_literals;

struct TwoSessions {
  Fixture a;
  Fixture b;
};

ErrorKind failure_of(const Future& future) {
  const auto& error = future.wait().error;
  REQUIRE(error);
  return error->kind();
}

TEST_CASE_METHOD(TwoSessions, "a ticket carries the bytes that the range had at the offer") {
  const std::uint64_t count = GENERATE(0, 1, 32768, 32769, 10'000'001);
  const auto values = counting<int>(count + 2);
  const auto from = a.session.upload(values);
  const auto to = b.session.buffer<int>(count + 2);
  const Ticket ticket = a.session.ticket(b.session);
  const auto fetched = b.session.submit(b.session.list().fetch(ticket, to.slice(1, count)));
  a.run(a.session.list().offer(from.slice(1, count), ticket).fill(from, -1));
  fetched.get();
  auto expected = values;
  expected.front() = expected.back() = 0;
  CHECK((b.contents(to) == expected));
  CHECK(a.session.traffic().received + b.session.traffic().sent == 0);
}

TEST_CASE_METHOD(TwoSessions, "a ticket carries a column") {
  const auto from = a.session.upload(counting<int>(9));
  const auto to = b.session.buffer<int>(6);
  const Ticket ticket = a.session.ticket(b.session);
  a.run(a.session.list().offer_rect(from, {8, 12}, {4, 3}, ticket));
  b.run(b.session.list().fetch_rect(ticket, to, {0, 8}, {4, 3}));
  CHECK(b.contents(to) == std::vector{3, 0, 6, 0, 9, 0});
}

TEST_CASE_METHOD(TwoSessions, "two sessions swap halos for many steps without the client") {
  constexpr int steps = 501;
  const std::array sides{&a, &b};
  const std::array cells{a.session.upload(std::vector{0}), b.session.upload(std::vector{1'000'000})};
  std::array lists{a.session.list(), b.session.list()};
  const std::array add{a.kernel("add"), b.kernel("add")};
  for (int step = 0; step < steps; ++step) {
    const std::array tickets{a.session.ticket(b.session), b.session.ticket(a.session)};
    for (const std::size_t i : {0U, 1U})
      lists[i].dispatch(add[i], {1}, {cells[i], 1}).offer(cells[i], tickets[i]).fetch(tickets[1 - i], cells[i]);
  }
  const auto first = sides[0]->session.submit(lists[0]);
  sides[1]->run(lists[1]);
  first.get();
  CHECK(a.contents(cells[0]) == std::vector{1'000'000 + steps});
  CHECK(b.contents(cells[1]) == std::vector{steps});
}

TEST_CASE("spread gives every session the bytes, which leave the client once") {
  const auto values = counting<int>(9'000'001);
  std::array<Fixture, 3> sides;
  std::array lists{sides[0].session.list(), sides[1].session.list(), sides[2].session.list()};
  std::vector<Replica> replicas;
  replicas.reserve(sides.size());
  for (std::size_t i = 0; i < sides.size(); ++i)
    replicas.push_back({sides[i].session, &lists[i], sides[i].session.buffer<int>(values.size())});
  lists[0].write(Buffer<int>(replicas[0].range), values);
  spread(replicas);
  std::vector<Future> futures;
  futures.reserve(replicas.size());
  for (const Replica& replica : replicas) futures.push_back(replica.session.submit(*replica.list));
  std::uint64_t sent = 0;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    futures[i].get();
    CHECK((sides[i].contents(Buffer<int>(replicas[i].range)) == values));
    sent += sides[i].session.traffic().sent;
  }
  CHECK(sent == values.size() * sizeof(int));
}

TEST_CASE_METHOD(TwoSessions, "a fetch that cannot be served fails, and its session goes on") {
  const auto from = a.session.upload(counting<int>(4));
  const auto to = b.session.upload(counting<int>(4, 10));
  const auto fetch = [&](const Ticket& ticket) { return b.session.submit(b.session.list().fetch(ticket, to)); };
  const Ticket ticket = a.session.ticket(b.session, 10min);

  SECTION("it is never offered") { CHECK(failure_of(fetch(a.session.ticket(b.session, 100ms))) == ErrorKind::timeout); }
  SECTION("it has another size") {
    a.run(a.session.list().offer(from.slice(0, 3), ticket));
    CHECK(failure_of(fetch(ticket)) == ErrorKind::bad_range);
  }
  SECTION("the source closes") {
    const auto fetched = fetch(ticket);
    a.session = test_pool().connect();
    CHECK(failure_of(fetched) == ErrorKind::lost);
  }
  SECTION("a kernel fails before the offer") {
    auto list = a.session.list();
    list.dispatch(a.kernel("add"), {5}, {from, 1});
    if (GENERATE(false, true)) a.session.submit(list);
    a.session.submit(list.offer(from, ticket));
    CHECK(failure_of(fetch(ticket)) == ErrorKind::poisoned);
  }
  SECTION("it is cancelled") {
    const auto fetched = fetch(ticket);
    CHECK_FALSE(fetched.wait_for(50ms));
    fetched.cancel();
    CHECK(failure_of(fetched) == ErrorKind::cancelled);
  }

  b.session.queue().acknowledge();
  CHECK(b.contents(to) == counting<int>(4, 10));
  const Fixture other;
  const Ticket next = other.session.ticket(b.session);
  other.run(other.session.list().offer(other.session.upload(counting<int>(4)), next));
  fetch(next).get();
  CHECK(b.contents(to) == counting<int>(4));
}

TEST_CASE_METHOD(TwoSessions, "an offer that nobody collects expires, and frees its session") {
  const auto from = a.session.raw_buffer(20U << 20U);
  const Ticket ticket = a.session.ticket(b.session, 100ms);
  a.run(a.session.list().offer(from, ticket));
  CHECK(failure_of(b.session.submit(b.session.list().fetch(ticket, b.session.raw_buffer(20U << 20U)))) ==
        ErrorKind::timeout);
}

TEST_CASE_METHOD(TwoSessions, "a ticket is for two sessions and one use") {
  const auto mine = a.session.buffer<int>(1);
  const Ticket ticket = a.session.ticket(b.session);
  const auto hidden = a.session.buffer<int>(1, {.host_access = Access::write});
  REQUIRE_ERROR(a.session.list().fetch(ticket, mine), bad_handle, "belongs to another session");
  REQUIRE_ERROR(a.session.list().offer(hidden, ticket), bad_access, "needs access host read");
  REQUIRE_ERROR(a.session.list().offer(mine, ticket).offer(mine, ticket), usage, "has been used");
  REQUIRE_ERROR(a.session.ticket(a.session), usage, "use a copy");
}

}  // namespace
}  // namespace clpool::testing
