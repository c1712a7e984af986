// A short run of each fuzz target, which is the same every time.

#include <clpool/error.hpp>

#include "common/base/text.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"

namespace clpool::fuzz {
namespace {

void damage_bytes(std::string& input, std::mt19937_64& random) {
  if (input.empty()) return;
  const auto at = random() % input.size();
  const auto length = random() % 8;
  if (random() % 2 == 0) {
    input[at] = static_cast<char>(random());
  } else {
    input.replace(at, length, input.substr(random() % input.size(), random() % 8));
  }
}

bool accepts(const Target& target, const std::string& input) {
  try {
    target.take(input);
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) FAIL(error.what() << ", from " << hex(input));
  } catch (const std::exception& finding) {
    FAIL(finding.what() << ", from " << hex(input));
  }
  return false;
}

}  // namespace

TEST_CASE("damaged input is refused, or keeps the promises of what is accepted") {
  constexpr int runs = 5000;
  for (const auto& target : all_targets()) {
    INFO(target.name);
    for (const auto& seed : target.seeds) CHECK_NOTHROW(target.take(seed));
    std::mt19937_64 random(1);
    int accepted = 0;
    for (int run = 0; run < runs; ++run) {
      auto input = pick(target.seeds, random);
      do {
        input = target.mutate(input, random);
      } while (random() % 2 == 0);
      if (random() % 2 == 0) damage_bytes(input, random);
      accepted += accepts(target, input) ? 1 : 0;
    }
    CHECK(accepted > runs / 50);
    CHECK(accepted < runs);
  }
}

}  // namespace clpool::fuzz
