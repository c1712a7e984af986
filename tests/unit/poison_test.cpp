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
  CHECK(poison.open_failures() == 0);
}

}  // namespace clpool
