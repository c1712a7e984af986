#include "tests/support/catch.hpp"
#include "worker/conformance/trial.hpp"
#include "worker/supervisor/devices.hpp"

namespace clpool {

TEST_CASE("the gate's probes find what PoCL 3.1 does to barriers, and item loops pass them") {
  wire::Device device = find_devices().at(0);
  if (device.platform() != "Portable Computing Language" || !device.driver_version().starts_with("3.1")) return;
  REQUIRE(device.group_form() == wire::Device::ITEM_LOOPS);
  Trial loops(device);
  device.set_group_form(wire::Device::BARRIERS);
  Trial barriers(device);
  for (const std::string kernel : {"choice", "conjunction", "once", "parted"}) {
    CHECK(loops.first_failure(kernel).value_or("").empty());
    CHECK_THAT(barriers.first_failure(kernel).value_or(""), Catch::StartsWith('"' + kernel));
  }
}

}  // namespace clpool
