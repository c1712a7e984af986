// Footprints against what random kernels really do.

#include <fmt/core.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <rapidcheck.h>

#include <algorithm>
#include <bitset>

#include "tests/footprint/dispatch.hpp"
#include "tests/footprint/random_kernel.hpp"
#include "tests/support/catch.hpp"

namespace clpool::test {
namespace {

constexpr std::uint64_t window_bytes = 1024, vast_bytes = std::uint64_t{1} << 50;

struct RandomProgram {
  RandomProgram(std::mt19937_64& random, int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += kernels.emplace_back(random, fmt::format("k{}", i)).text();
    compiled = compile_text(text, {"-w"});
  }

  std::vector<RandomKernel> kernels;
  wire::CompiledProgram compiled;
};

struct RandomLaunch {
  explicit RandomLaunch(std::mt19937_64& random) {
    grid.dimensions = 2;
    for (std::size_t d = 0; d < 2; ++d) {
      const std::uint64_t group = 1 + random() % (d == 0 ? 4 : 2), groups = 1 + random() % (d == 0 ? 4 : 2);
      grid.group[d] = group;
      grid.size[d] = group * groups - (random() % 3 == 0 ? random() % group : 0);
      if (random() % 6 == 0)
        grid.offset[d] = std::array{1UL, 5UL, 120UL, 250UL, (1UL << 31) - 4, (1UL << 32) - 3}[random() % 6];
      const std::uint64_t first = random() % groups, last = first + random() % (groups - first);
      piece.begin[d] = first * group;
      piece.end[d] = std::min(grid.size[d], (last + 1) * group);
    }
    grid.group[2] = 1;
    const auto number = [&] {
      constexpr std::array<std::int64_t, 9> edges{0, 0, 127, 255, 1L << 15, 1L << 30, 1L << 31, 1L << 62, INT64_MIN};
      return static_cast<std::int64_t>(random() % 5 != 0 ? random() % 14 : edges[random() % 9] + random() % 5 - 2);
    };
    scalars = {static_cast<std::int32_t>(number()), static_cast<std::uint32_t>(number()), number()};
    loaded = static_cast<std::int32_t>(number());
  }

  Dispatch dispatch(const wire::Kernel& kernel, std::uint64_t in_bytes, std::uint64_t out_bytes) const {
    Dispatch made(kernel, grid);
    made.buffer(in_bytes).buffer(out_bytes).value(scalars.n).value(scalars.m).value(scalars.w);
    return made;
  }

  RealRun run(const RandomKernel& kernel, const GridPiece& items, std::uint64_t in_bytes) const {
    return kernel.run(grid, items, scalars, loaded, in_bytes);
  }

  std::string describe() const {
    return fmt::format("grid {}x{} from {},{} in {}x{}; piece {},{} to {},{}; n={} m={} w={} loaded={}", grid.size[0],
                       grid.size[1], grid.offset[0], grid.offset[1], grid.group[0], grid.group[1], piece.begin[0],
                       piece.begin[1], piece.end[0], piece.end[1], scalars.n, scalars.m, scalars.w, loaded);
  }

  GridShape grid;
  GridPiece piece;
  RandomScalars scalars{};
  std::int32_t loaded;
};

using ByteSet = std::bitset<window_bytes>;

bool lands_in(const RealAccess& access, Integer bytes) { return access.offset >= 0 && access.offset + 4 <= bytes; }

ByteSet real_bytes(const RealRun& run, RealAccess::Target target) {
  ByteSet bytes;
  for (const RealAccess& access : run.accesses) {
    if (access.target != target || !lands_in(access, window_bytes)) continue;
    for (int i = 0; i < 4; ++i) bytes.set(static_cast<std::size_t>(access.offset) + i);
  }
  return bytes;
}

ByteSet bytes_in(const std::vector<ByteRange>& ranges) {
  ByteSet bytes;
  for (const auto [begin, end] : ranges) {
    for (std::uint64_t i = begin; i < end; ++i) bytes.set(i);
  }
  return bytes;
}

bool is_subset(const ByteSet& part, const ByteSet& whole) { return (part & ~whole).none(); }

struct Tally {
  int dispatches = 0;
  int tight_proofs = 0;
  int must_writes = 0;
};

void check_proof(const RandomKernel& kernel, const wire::Kernel& analysed, const RandomLaunch& launch, Tally& tally) {
  std::array<std::uint64_t, 3> ends{};
  bool strays = false;
  for (const RealAccess& access : launch.run(kernel, {{}, launch.grid.size}, vast_bytes).accesses) {
    strays = strays || access.offset % 4 != 0 ||
             !lands_in(access, access.target == RealAccess::array ? random_array_bytes : vast_bytes);
    if (!strays) ends[access.target] = std::max(ends[access.target], static_cast<std::uint64_t>(access.offset + 4));
  }
  if (strays) {
    RC_ASSERT_FALSE(launch.dispatch(analysed, vast_bytes, vast_bytes).proved());
    return;
  }
  const auto [in_end, out_end, array_end] = ends;
  if (in_end > 0) RC_ASSERT_FALSE(launch.dispatch(analysed, in_end - 1, vast_bytes).proved());
  if (out_end > 0) RC_ASSERT_FALSE(launch.dispatch(analysed, vast_bytes, out_end - 1).proved());
  if (out_end > 0 && launch.dispatch(analysed, in_end, out_end).proved()) ++tally.tight_proofs;
}

void check_sets(const RandomKernel& kernel, const wire::Kernel& analysed, const RandomLaunch& launch, Tally& tally) {
  const RealRun run = launch.run(kernel, launch.piece, window_bytes);
  const ByteSet read = real_bytes(run, RealAccess::in), written = real_bytes(run, RealAccess::out);
  Dispatch dispatch = launch.dispatch(analysed, window_bytes, window_bytes);
  for (const Size3& group : {launch.grid.group, Size3{}}) {
    dispatch.grid.group = group;
    const auto footprint = dispatch.footprint(launch.piece);
    RC_ASSERT(is_subset(read, bytes_in(ranges_around(footprint[random_in].may_read))));
    RC_ASSERT(is_subset(written, bytes_in(ranges_around(footprint[random_out].may_write))));
    RC_ASSERT(is_subset(written, bytes_in(ranges_around(footprint[random_out].may_write, 2))));
    const ByteSet promised = bytes_in(ranges_inside(footprint[random_out].must_write));
    if (run.finished) RC_ASSERT(is_subset(promised, written));
    if (run.finished && promised.any()) ++tally.must_writes;
  }
}

void check_conflicts(const RandomKernel& kernel, const wire::Kernel& analysed, const RandomLaunch& launch) {
  GridPiece left{{}, launch.grid.size}, right = left;
  left.end[0] = right.begin[0] = launch.grid.group[0];
  if (right.begin[0] >= right.end[0]) return;
  Dispatch dispatch = launch.dispatch(analysed, window_bytes, window_bytes);
  const bool aliased = launch.loaded % 2 == 0;
  if (aliased) dispatch.arguments[random_in].buffer = dispatch.arguments[random_out].buffer;
  if (find_conflict(analysed, launch.grid, std::array{left, right}, dispatch.arguments)) return;
  const RealRun a = launch.run(kernel, left, window_bytes), b = launch.run(kernel, right, window_bytes);
  const auto touched = [&](const RealRun& run) {
    return real_bytes(run, RealAccess::out) | (aliased ? real_bytes(run, RealAccess::in) : ByteSet());
  };
  RC_ASSERT((real_bytes(a, RealAccess::out) & touched(b)).none());
  RC_ASSERT((real_bytes(b, RealAccess::out) & touched(a)).none());
}

TEST_CASE("real accesses lie inside the may sets, cover the must set, and are in bounds if proved so") {
  Tally tally;
  REQUIRE(rc::check([&] {
    std::mt19937_64 random(*rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>())));
    const RandomProgram program(random, 8);
    for (int i = 0; i < program.compiled.kernels_size(); ++i) {
      const wire::Kernel& analysed = program.compiled.kernels(i);
      for (int round = 0; round < 6; ++round, ++tally.dispatches) {
        const RandomLaunch launch(random);
        try {
          RC_ASSERT(analysed.footprint().complete());
          check_proof(program.kernels[i], analysed, launch, tally);
          check_sets(program.kernels[i], analysed, launch, tally);
          check_conflicts(program.kernels[i], analysed, launch);
        } catch (...) {
          RC_LOG() << program.kernels[i].text() << launch.describe();
          throw;
        }
      }
    }
  }));
  // An analysis that knew nothing would pass the above.
  CAPTURE(tally.dispatches);
  CHECK(tally.tight_proofs > tally.dispatches / 10);
  CHECK(tally.must_writes > tally.dispatches / 10);
}

TEST_CASE("a device does what the tests' own interpretation says, with the checks and, where proved, without") {
  std::mt19937_64 random(2);
  const RandomProgram program(random, 6);
  const BuiltProgram checked(program.compiled), unchecked(program.compiled, option_proved);
  constexpr int most_partial_proofs = 6;  // Each is a build.
  int proofs = 0;
  int partial_proofs = 0;
  for (int round = 0; round < 120; ++round) {
    const wire::Kernel& analysed = program.compiled.kernels(round % 6);
    const RandomKernel& kernel = program.kernels[round % 6];
    RandomLaunch launch(random);
    launch.grid.group = {2, 2, 1};  // A driver may compile anew for each.
    const RealRun run = launch.run(kernel, {{}, launch.grid.size}, window_bytes);
    if (!run.finished) continue;
    INFO(kernel.text() << launch.describe());
    // Each store writes an int of 1. Where misaligned ones overlap, either may come last.
    ByteSet ones, overwritten;
    for (const RealAccess& access : run.accesses) {
      if (access.target != RealAccess::out || !lands_in(access, window_bytes)) continue;
      for (std::size_t i = 0; i < 4; ++i)
        (i == 0 ? ones : overwritten).set(static_cast<std::size_t>(access.offset) + i);
    }
    const auto require_stores = [&](const RunResult& result) {
      const auto got = result.arguments[random_out].as<char>();
      std::vector<char> expected(window_bytes);
      for (std::size_t i = 0; i < expected.size(); ++i)
        if (ones[i] && !(overwritten[i] && got[i] == 0)) expected[i] = 1;
      REQUIRE(got == expected);
    };
    const std::vector<std::int32_t> zeros(window_bytes / 4);
    const auto [n, m, w] = launch.scalars;
    const std::vector<Bytes> arguments{std::vector(zeros.size(), launch.loaded), zeros, n, m, w};

    const RunResult result = checked.run(analysed.name(), launch.grid, arguments);
    require_stores(result);
    const auto dispatch = launch.dispatch(analysed, window_bytes, window_bytes);
    const Proof proof = prove_bounds(analysed, dispatch.grid, dispatch.arguments);
    if (!proof.all && result.fault && partial_proofs++ < most_partial_proofs) {
      const BuiltProgram partly(program.compiled, option_only(round % 6) + option_for(proof));
      const RunResult partly_checked = partly.run(analysed.name(), launch.grid, arguments);
      require_stores(partly_checked);
      REQUIRE(partly_checked.fault);
    }
    if (!proof.all) continue;
    ++proofs;
    REQUIRE_FALSE(result.fault);
    require_stores(unchecked.run(analysed.name(), launch.grid, arguments));
  }
  CHECK(proofs > 0);
  CHECK(partial_proofs > 0);
}

TEST_CASE("a malformed footprint gives ranges within the buffers, and nothing worse") {
  std::mt19937_64 random(1);
  const RandomProgram program(random, 40);
  const auto number = [&] { return random() % 3 != 0 ? random() % 40 : (random() % 5 - 2) + (1UL << random() % 64); };
  for (int round = 0; round < 20000; ++round) {
    wire::Kernel kernel = program.compiled.kernels(round % program.compiled.kernels_size());
    wire::Footprint& footprint = *kernel.mutable_footprint();
    for (int damage = 0; damage < 4 && footprint.steps_size() > 0; ++damage) {
      auto& node = *footprint.mutable_nodes(static_cast<int>(random() % footprint.nodes_size()));
      auto& step = *footprint.mutable_steps(static_cast<int>(random() % footprint.steps_size()));
      google::protobuf::Message& message = random() % 3 != 0 ? static_cast<google::protobuf::Message&>(node) : step;
      const auto* field = message.GetDescriptor()->field(static_cast<int>(random() % 7));
      std::string bytes;
      google::protobuf::io::StringOutputStream stream(&bytes);
      {
        google::protobuf::io::CodedOutputStream coded(&stream);
        coded.WriteTag(static_cast<std::uint32_t>(field->number()) << 3);
        coded.WriteVarint64(number());
      }
      REQUIRE(message.MergeFromString(bytes));
    }
    const RandomLaunch launch(random);
    const Dispatch dispatch = launch.dispatch(kernel, window_bytes, window_bytes);
    dispatch.proved();
    dispatch.needs_old_bytes(random_out);
    for (const auto& [may_read, may_write, must_write] : dispatch.footprint(launch.piece)) {
      for (const auto& ranges : {ranges_around(may_read), ranges_around(may_write), ranges_inside(must_write)}) {
        REQUIRE((ranges.empty() || ranges.back().end <= window_bytes));
      }
    }
  }
}

}  // namespace
}  // namespace clpool::test
