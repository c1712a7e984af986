#define CATCH_CONFIG_RUNNER
#include <cstdlib>

#include "tests/support/catch.hpp"

int main(int argc, char** argv) {
  ::setenv("RC_PARAMS", "seed=1", 0);
  return Catch::Session().run(argc, argv);
}
