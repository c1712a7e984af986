#include <rapidcheck.h>

#include <bitset>
#include <cstring>
#include <numeric>

#include "coordinator/schedule/restart.hpp"
#include "coordinator/schedule/split/dealer.hpp"
#include "coordinator/schedule/split/host_buffer.hpp"
#include "tests/support/catch.hpp"

namespace clpool::schedule {
namespace {

using Bits = std::bitset<64>;

Bits bits_of(const RangeSet& set) {
  Bits bits;
  std::optional<std::uint64_t> last_end;
  for (const auto [begin, end] : set) {
    RC_ASSERT(begin < end);
    if (last_end) RC_ASSERT(*last_end < begin);
    last_end = end;
    for (auto at = begin; at < end; ++at) bits.set(at);
  }
  return bits;
}

std::pair<RangeSet, Bits> any_set() {
  std::vector<ByteRange> ranges(*rc::gen::inRange(0, 8));
  Bits bits;
  for (auto& [begin, end] : ranges) {
    begin = *rc::gen::resize(100, rc::gen::inRange(0, 54));
    end = begin + *rc::gen::resize(100, rc::gen::inRange(0, 10));
    for (auto at = begin; at < end; ++at) bits.set(at);
  }
  return {RangeSet(ranges), bits};
}

TEST_CASE("range sets agree with sets of bits") {
  REQUIRE(rc::check([] {
    auto [a, a_bits] = any_set();
    const auto [b, b_bits] = any_set();
    RC_ASSERT(a.bytes() == a_bits.count());
    RC_ASSERT(bits_of(a - b) == (a_bits & ~b_bits));
    RC_ASSERT(bits_of(a & b) == (a_bits & b_bits));
    RC_ASSERT(bits_of(a += b) == (a_bits | b_bits));
  }));
}

TEST_CASE("a host buffer changes only when it is committed") {
  const std::string first = "abcdefgh";
  const Work::Buffer buffer{.size = first.size(), .content = [&](std::uint64_t offset, std::uint64_t size) {
                              return HostBytes{std::as_bytes(std::span(first)).subspan(offset, size)};
                            }};
  HostBuffer host(buffer);
  const auto text = [](const HostBytes& read) {
    return std::string(reinterpret_cast<const char*>(read.bytes.data()), read.bytes.size());
  };
  std::memcpy(host.stage({2, 4}).data(), "XY", 2);
  REQUIRE(text(host.read({0, 8})) == first);
  host.commit();
  const HostBytes in_flight = host.read({1, 5});
  std::memcpy(host.stage({0, 2}).data(), "no", 2);
  host.forget_staged();
  std::memcpy(host.stage({3, 7}).data(), "1234", 4);
  host.commit();
  REQUIRE(text(host.read({0, 8})) == "abX1234h");
  REQUIRE(text(in_flight) == "bXYe");
}

TEST_CASE("a job that began alone starts again on a guess only if it has little to lose") {
  using namespace std::chrono_literals;
  CHECK(Restart{.speed_up = 2, .so_far = 5s}.may_pay());
  CHECK_FALSE(Restart{.speed_up = 1.2, .so_far = 5s}.may_pay());
  CHECK_FALSE(Restart{.speed_up = 2, .so_far = 500s}.may_pay());
  CHECK(Restart{.speed_up = 20, .so_far = 500s}.may_pay());
  // Its first step may be the only long one.
  CHECK_FALSE(Restart{.speed_up = 2, .steps = 10, .done = 1, .total = 10, .so_far = 500s}.may_pay());
  CHECK(Restart{.speed_up = 2, .done = 100, .total = 1000, .so_far = 500s}.may_pay());
  CHECK_FALSE(Restart{.speed_up = 2, .done = 500, .total = 1000, .so_far = 5s}.may_pay());
}

/// Workers that take `cost(unit) / speed` for each unit, in steps of a thousandth of a second.
struct Simulation {
  static constexpr std::size_t units = 1024;
  static constexpr double tick = 0.001;

  struct Machine {
    double speed = 1;
    double arrives = 0;
    double stalls = 1e9;
    double leaves = 1e9;
    double rating = 1;
    double cost_of_a_piece = 0;
    std::size_t room = units;
    std::deque<double> work_left;
    std::deque<Units> pieces;
  };

  void advance(std::size_t id, double now) {
    Machine& machine = machines[id];
    if (now < machine.arrives || now >= machine.leaves) return dealer.remove(id);
    if (!dealer.has(id))
      dealer.add(id, {.rating = machine.rating, .fits = [&](Units piece) { return piece.size() <= machine.room; }});
    if (!machine.work_left.empty() && now < machine.stalls) machine.work_left.front() -= machine.speed * tick;
    if (!machine.work_left.empty() && machine.work_left.front() <= 0) {
      machine.work_left.pop_front();
      const Units piece = machine.pieces.front();
      machine.pieces.pop_front();
      if (dealer.finish(id, now)) {
        for (auto unit = piece.begin; unit < piece.end; ++unit) ++results[unit];
      }
    }
    while (const auto piece = dealer.deal(id, now)) {
      double& work = machine.work_left.emplace_back(machine.cost_of_a_piece);
      for (auto unit = piece->begin; unit < piece->end; ++unit) work += cost(unit);
      machine.pieces.push_back(*piece);
      dealt += piece->size();
    }
  }

  /// The seconds that it took.
  double run() {
    double now = 0;
    for (; dealer.left() > 0 && now < 1000; now += tick) {
      for (std::size_t id = 0; id < machines.size(); ++id) advance(id, now);
    }
    return now;
  }

  double efficiency() {
    double work = 0;
    double speed = 0;
    for (std::size_t unit = 0; unit < units; ++unit) work += cost(unit);
    for (const Machine& machine : machines) speed += machine.speed;
    return work / speed / run();
  }

  std::vector<Machine> machines;
  std::function<double(std::size_t)> cost = [](std::size_t) { return 1; };
  Dealer dealer{units};
  std::vector<int> results = std::vector<int>(units);
  std::size_t dealt = 0;
};

TEST_CASE("pieces follow speeds that nobody declared") {
  using Machine = Simulation::Machine;
  const auto machines =
      GENERATE(std::vector<Machine>(8, {25}), std::vector<Machine>{{40}, {10}, {40}, {10}, {40}, {10}},
               std::vector<Machine>{{200}, {1}});
  Simulation even{machines};
  REQUIRE(even.efficiency() > 0.95);
  REQUIRE(even.dealt <= Simulation::units * 21 / 20);
  Simulation costly_middle{machines, [](std::size_t unit) { return unit > 400 && unit < 700 ? 3 : 0.05; }};
  REQUIRE(costly_middle.efficiency() > 0.9);
}

TEST_CASE("a slow device does not make a fast one run many pieces") {
  const double slow = GENERATE(0.1, 1.0, 5.0);
  Simulation simulation{{{.speed = 400, .rating = 400, .cost_of_a_piece = 2}, {.speed = slow, .rating = slow}}};
  REQUIRE(simulation.run() < 1.035 * Simulation::units / 400);
}

TEST_CASE("a stalled worker costs little more than its absence") {
  Simulation simulation{{{100}, {100}, {.speed = 100, .stalls = 1}}};
  REQUIRE(simulation.run() < 1.05 * (1024 - 100) / 200);
}

TEST_CASE("a first piece is kept for a sheltered worker, for a time") {
  Dealer dealer(2);
  dealer.add(0, {.least = 2});
  dealer.add(1, {.shelter = 5});
  REQUIRE(dealer.deal(0, 0) == Units{0, 1});
  dealer.finish(0, 1);
  REQUIRE_FALSE(dealer.deal(0, 4));
  REQUIRE(dealer.deal(0, 6) == Units{1, 2});
}

TEST_CASE("a piece of which another worker has finished a part does not count") {
  Dealer dealer(5);
  dealer.add(0, {.least = 4});
  dealer.add(1, {.fits = [](Units piece) { return piece.size() <= 2; }});
  REQUIRE(dealer.deal(0, 0) == Units{0, 4});
  REQUIRE(dealer.deal(1, 0) == Units{4, 5});
  REQUIRE(dealer.finish(1, 1));
  REQUIRE(dealer.deal(1, 100) == Units{0, 2});
  REQUIRE(dealer.finish(1, 101));
  // Its items may have written all over the share of the four units.
  REQUIRE_FALSE(dealer.finish(0, 102));
  REQUIRE(dealer.deal(0, 102) == Units{2, 4});
}

TEST_CASE("every unit's result is taken once, whoever comes and goes") {
  REQUIRE(rc::check([] {
    const auto up_to = [](int most) { return static_cast<double>(*rc::gen::resize(100, rc::gen::inRange(1, most))); };
    Simulation simulation{{{.speed = 4000, .arrives = up_to(100) / 1000}}};
    for (double others = up_to(5); others > 0; --others) {
      simulation.machines.push_back({up_to(8000), up_to(50) / 1000, up_to(200) / 1000, up_to(400) / 1000});
    }
    for (auto& machine : simulation.machines) machine.room = static_cast<std::size_t>(up_to(20));
    simulation.run();
    RC_ASSERT(std::ranges::count(simulation.results, 1) == static_cast<long>(Simulation::units));
  }));
}

}  // namespace
}  // namespace clpool::schedule
