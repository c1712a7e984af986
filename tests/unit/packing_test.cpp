#include "common/transport/packing.hpp"

#include <clpool/error.hpp>
#include <cstring>
#include <random>

#include "common/transport/link_gauge.hpp"
#include "common/transport/pages.hpp"
#include "daemon/cache/page_memory.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

using ByteVector = std::vector<std::byte>;

/// A random walk in each channel, with steps below `step`.
ByteVector walk(std::mt19937_64& random, std::size_t size, std::size_t width, std::size_t channels,
                std::uint64_t step) {
  std::vector<std::uint64_t> values(channels);
  for (auto& value : values) value = random();
  ByteVector bytes(size + width);
  for (std::size_t i = 0; i * width < size; ++i) {
    values[i % channels] += random() % step - step / 2;
    std::memcpy(&bytes[i * width], &values[i % channels], width);
  }
  bytes.resize(size);
  return bytes;
}

ByteVector noise(std::mt19937_64& random, std::size_t size) { return walk(random, size, 8, 1, UINT64_MAX); }

ByteVector pack_all(Packer& packer, std::span<const std::byte> rest) {
  ByteVector packed;
  packer.start_transfer(rest.size());
  while (!rest.empty()) {
    const Fragment fragment = packer.next_fragment(rest);
    packed.append_range(object_bytes(fragment.header));
    packed.append_range(fragment.body);
    rest = rest.subspan(fragment.header.size);
  }
  return packed;
}

double packed_share(const ByteVector& bytes) {
  Packer packer;
  return static_cast<double>(pack_all(packer, bytes).size()) / static_cast<double>(bytes.size());
}

/// Lets `lanes` connections share a link for 4 MiB, as a receiver would see it.
void deliver(LinkGauge& gauge, Deadline& now, double bytes_per_second, int lanes) {
  constexpr std::uint64_t burst = 32U << 10U;
  const auto step =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(burst / bytes_per_second));
  for (int i = 0; i < 128; ++i) {
    now += step;
    gauge.measure(burst, now - lanes * step, now);
  }
}

}  // namespace

TEST_CASE("every filter is undone at every length") {
  std::mt19937_64 random(1);
  for (std::uint8_t number = 0; number < ByteFilter::count; ++number) {
    for (std::size_t size = 0; size < 100; ++size) {
      const ByteVector bytes = noise(random, size);
      ByteVector filtered(size);
      ByteVector back(size);
      ByteFilter(number).apply(bytes, filtered);
      ByteFilter(number).undo(filtered, back);
      REQUIRE(back == bytes);
    }
  }
  REQUIRE_ERROR(ByteFilter(ByteFilter::count), protocol, "unknown filter");
}

TEST_CASE("any mixture of data comes back from packing, and only at its own size") {
  std::mt19937_64 random(2);
  Packer packer;
  Unpacker unpacker;
  for (int round = 0; round < 150; ++round) {
    INFO(round);
    ByteVector bytes;
    do {
      const std::size_t size = 1 + random() % (std::size_t{2} << random() % 17);
      bytes.append_range(walk(random, size, 1U << random() % 4, 1 + random() % 5, 1ULL << random() % 64));
    } while (random() % 3 != 0);
    const ByteVector packed = pack_all(packer, bytes);
    REQUIRE(packed.size() <= bytes.size() + (bytes.size() / min_fragment + 1) * sizeof(FragmentHeader));
    ByteVector back(bytes.size() + 1);
    REQUIRE_ERROR(unpacker.unpack_all(packed, back), protocol);
    back.resize(bytes.size() - 1);
    REQUIRE_ERROR(unpacker.unpack_all(packed, back), protocol);
    back.resize(bytes.size());
    unpacker.unpack_all(packed, back);
    REQUIRE((back == bytes));
  }
}

TEST_CASE("a body that holds more than its fragment claims is refused") {
  Packer packer;
  const ByteVector ones(max_fragment, std::byte{1});
  ByteVector smaller(min_fragment);
  REQUIRE_ERROR(Unpacker().unpack(packer.next_fragment(ones).body, smaller), protocol, "malformed");
}

TEST_CASE("packing finds the width and the channels of numbers by itself") {
  std::mt19937_64 random(3);
  constexpr std::size_t size = 300'000;
  for (const auto& [width, channels] : {std::pair{1, 1}, {1, 3}, {1, 4}, {2, 1}, {2, 3}, {4, 1}, {4, 4}, {8, 1}}) {
    INFO(width << " x " << channels);
    // Each step has 4 bits of entropy.
    CHECK(packed_share(walk(random, size, width, channels, 16)) < 0.55 / width);
  }
  CHECK(packed_share(noise(random, size)) < 1.001);
}

TEST_CASE("a gauge adds up its lanes, and tells each change once") {
  const Doorbell bell;
  LinkGauge gauge({.packs = true, .lanes = 8}, bell);
  Deadline now = Clock::now();
  CHECK((gauge.is_learning() && !gauge.should_pack()));
  deliver(gauge, now, 1250e6, 8);
  CHECK(gauge.take_news() == false);
  deliver(gauge, now, 125e6, 8);
  CHECK(gauge.take_news() == true);
  // A shaper lets a burst through after a pause.
  gauge.measure(400'000, now, now + std::chrono::microseconds(100));
  deliver(gauge, now, 125e6, 1);
  CHECK((!gauge.take_news() && gauge.should_pack() && !gauge.is_learning()));

  int plain = 0;
  for (int i = 0; i < 1024; ++i, gauge.count_sent(128U << 10U)) plain += gauge.should_pack() ? 0 : 1;
  CHECK((plain > 0 && plain < 40));
  gauge.hear(false);
  CHECK(!gauge.should_pack());

  LinkGauge with_old_peer({.packs = false}, bell);
  deliver(with_old_peer, now, 125e6, 1);
  CHECK((!with_old_peer.take_news() && !with_old_peer.should_pack() && !with_old_peer.is_learning()));
}

TEST_CASE("a session's pages stay within the budget, and the oldest go") {
  constexpr std::int64_t mib = 1 << 20;
  std::mt19937_64 random(4);
  PageMemory::Budget budget{4 * mib};
  {
    PageMemory memory(budget);
    const std::vector chunks{noise(random, mib), noise(random, mib), noise(random, mib - 5)};
    for (const int i : {0, 1, 0, 2}) memory.add(chunks[i], page_fingerprints(chunks[i]));
    CHECK(budget.bytes_left == 2 * mib);
    for (const int i : {0, 1, 2}) {
      ByteVector back(chunks[i].size());
      CHECK((memory.recall(page_fingerprints(chunks[i]), back) && back == chunks[i]) == (i != 1));
    }
  }
  CHECK(budget.bytes_left == 4 * mib);
}

}  // namespace clpool
