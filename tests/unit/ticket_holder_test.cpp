// The library refuses a ticket in the wrong hands, so this goes beneath it to see the worker do so.

#include <clpool/clpool.hpp>

#include "coordinator/client/handles.hpp"
#include "tests/support/catch.hpp"

namespace clpool {

TEST_CASE("a ticket needs both its secret and its receiver") {
  const auto pool = Pool::local();
  const auto source = pool.connect();
  const auto receiver = pool.connect();
  const auto other = pool.connect();
  const Ticket real = source.ticket(receiver);
  source.submit(source.list().offer(source.upload(std::vector{7}), real)).get();

  const auto fetch = [](const Session& session, const Ticket& ticket) {
    std::vector<int> value(1);
    const auto buffer = session.buffer<int>(1);
    session.new_queue().submit(session.list().fetch(ticket, buffer).read(buffer, value)).get();
    return value[0];
  };
  constexpr std::chrono::milliseconds briefly{200};
  const Ticket copied = source.ticket(other, briefly);
  copied.state()->secret = real.state()->secret;
  REQUIRE_ERROR(fetch(other, copied), timeout, "expired");
  REQUIRE_ERROR(fetch(receiver, source.ticket(receiver, briefly)), timeout, "expired");

  const Ticket stranger = source.ticket(receiver);
  stranger.state()->source.set_worker(std::string(32, 'x'));
  REQUIRE_ERROR(fetch(receiver, stranger), lost, "not a worker of this pool");
  CHECK(fetch(receiver, real) == 7);
}

}  // namespace clpool
