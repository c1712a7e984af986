#include "daemon/sessions/poison.hpp"

#include "tests/support/catch.hpp"

namespace clpool {

TEST_CASE("a failure that comes to light late reaches only the lists before its acknowledgement") {
  const std::vector<Touch> writes_seven{{7, true}, {8, false}};
  const std::vector<Touch> reads_seven{{7, false}};
  const std::vector<Touch> reads_eight{{8, false}};
  Poison poison;
  poison.acknowledge(5, 1);
  poison.add_failure(2, 1, writes_seven, {ErrorKind::device, "the cause"});

  REQUIRE_ERROR(poison.require_clean(3, 1, {}), poisoned, "the cause");
  REQUIRE_ERROR(poison.require_clean(4, 2, reads_seven), poisoned, "another queue");
  CHECK_NOTHROW(poison.require_clean(4, 2, reads_eight));
  CHECK_NOTHROW(poison.require_clean(1, 1, reads_seven));
  CHECK_NOTHROW(poison.require_clean(6, 1, reads_seven));
  poison.retire(5);
  CHECK_NOTHROW(poison.require_clean(3, 1, {}));
}

TEST_CASE("a client that never acknowledges cannot make the poison grow without end") {
  const Error cause(ErrorKind::device, "the cause");
  Poison poison;
  SECTION("by failures") {
    for (std::uint32_t queue = 1; queue <= 4096; ++queue) poison.add_failure(queue, queue, {}, cause);
    REQUIRE_ERROR(poison.add_failure(5000, 5000, {}, cause), limit, "4096 failures");
  }
  SECTION("by what they wrote, which an acknowledgement gives back") {
    std::vector<Touch> written(1U << 20U);
    for (std::uint64_t id = 0; id < written.size(); ++id) written[id] = {id, true};
    poison.add_failure(0, 1, written, cause);
    poison.acknowledge(1, 1);
    poison.retire(1);
    poison.add_failure(2, 1, written, cause);
    REQUIRE_ERROR(poison.add_failure(3, 2, std::span(written).first(1), cause), limit, "1048576 buffers and events");
  }
}

}  // namespace clpool
