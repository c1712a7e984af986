#include "common/base/text.hpp"

#include <vector>

#include "tests/support/catch.hpp"

namespace clpool {

TEST_CASE("a peer's text cannot steer a terminal or forge a log line") {
  CHECK(printable("a\x1b[2J\nb\xc2\x9b") == "a\\x1b[2J\\x0ab\\u009b");
  CHECK(printable("größe") == "größe");
  CHECK(printable_lines("a\n\tb\r") == "a\n\tb\\x0d");
}

TEST_CASE("a quoted word stays one word in a shell") {
  CHECK(shell_word("-DN=3") == "-DN=3");
  CHECK(shell_word("a b$(x)'") == "'a b$(x)'\\'''");
  CHECK(shell_word("") == "''");
}

TEST_CASE("only a near name is suggested") {
  const std::vector<std::string> known{"kernel", "global", "repeat"};
  CHECK(suggestion("kernal", known) == "; did you mean \"kernel\"?");
  CHECK(suggestion("banana", known).empty());
}

}  // namespace clpool
