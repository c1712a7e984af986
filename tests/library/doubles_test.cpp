#include <algorithm>
#include <cmath>

#include "tests/library/fixture.hpp"

namespace clpool::testing {

TEST_CASE("a session emulates doubles if it was asked to, and its neighbour does not") {
  const Source source = Source::from_text(R"(
#ifdef cl_khr_fp64
kernel void root(global double* x, double a) { x[get_global_id(0)] = sqrt(x[get_global_id(0)]) / a; }
kernel void shout(double x) { printf("%f\n", x); }
#endif
kernel void nothing() {}
)");
  const Pool pool = Pool::local({source});
  const Device device = pool.devices({.kernels = {{"root", source}}, .f64 = F64::emulate}).front();
  CHECK((device.emulates_f64 && device.fp64));
  CHECK(std::ranges::count(device.extensions, "cl_khr_fp64") == 1);

  const Session session = pool.connect(device);
  CHECK(session.device().emulates_f64);
  std::vector<double> values = counting<double>(1000);
  const auto x = session.upload(values);
  session.submit(session.list().dispatch(session.kernel(source, "root"), {1000}, {x, 0.3}).read(x, values)).get();
  std::vector<double> expected = counting<double>(1000);
  for (double& each : expected) each = std::sqrt(each) / 0.3;
  CHECK(values == expected);
  REQUIRE_ERROR(session.kernel(source, "shout"), build_failed, "printf", "emulated");

  // The two sessions' builds of one source are kept apart.
  const Session native = pool.connect();
  CHECK(!native.device().emulates_f64);
  if (native.device().fp64) CHECK(native.kernel(source, "shout").signature().needs_fp64);
}

}  // namespace clpool::testing
