#include <cstring>
#include <numeric>

#include "tests/library/fixture.hpp"

namespace clpool::testing {
namespace {

Grid piece(std::uint64_t items, std::uint64_t begin, std::uint64_t end, Sizes local = {}) {
  return {.global = items, .local = local, .piece_begin = begin, .piece_end = end};
}

TEST_CASE_METHOD(Fixture, "a piece runs on a window, and cannot leave it") {
  // Elements 1026..1030 of 2000, with two spare elements on each side.
  const auto memory = session.upload(counting<int>(8));
  const Window window{memory.slice(2, 4), 1026 * sizeof(int), 2000 * sizeof(int)};
  const auto add = kernel("add");
  run(session.list().dispatch(add, piece(2000, 1027, 1030), {window, 10}));
  REQUIRE(contents(memory) == std::vector{1, 2, 3, 14, 15, 16, 7, 8});

  const auto report =
      run(session.list().dispatch(add, piece(2000, 0, 2000), {window, 100}, {.out_of_bounds = OutOfBounds::zero}));
  REQUIRE(report.warnings.size() == 1);
  REQUIRE(contents(memory) == std::vector{1, 2, 103, 114, 115, 116, 7, 8});

  const auto sum = session.buffer<int>(1);
  run(session.list().dispatch(kernel("total"), {1}, {window, sum, 2000}, {.out_of_bounds = OutOfBounds::zero}));
  REQUIRE(contents(sum) == std::vector{103 + 114 + 115 + 116});
}

TEST_CASE_METHOD(Fixture, "malformed pieces and windows are refused") {
  const auto memory = session.buffer<int>(64);
  const auto dispatch = [&](const std::string& name, const Grid& grid, const Arguments& arguments) {
    session.list().dispatch(kernel(name), grid, arguments);
  };
  REQUIRE_ERROR(dispatch("add", piece(64, 8, 8), {memory, 1}), bad_grid);
  REQUIRE_ERROR(dispatch("add", piece(64, 8, 65), {memory, 1}), bad_grid);
  REQUIRE_ERROR(dispatch("add", {.global = 64, .piece_end = 8}, {memory, 1}), bad_grid);
  REQUIRE_ERROR(dispatch("reverse", piece(64, 0, 16), {memory, Local{8}}), bad_group);
  REQUIRE_ERROR(dispatch("reverse", piece(64, 4, 16, 8), {memory, Local{8}}), bad_group);
  REQUIRE_ERROR(dispatch("add", {64}, {Window{memory, 128, 256}, 1}), bad_range);
  REQUIRE_ERROR(dispatch("add", {64}, {Window{memory, 4, 1024}, 1}), bad_range);
  REQUIRE_ERROR(dispatch("add", {64}, {Window{memory, 0, UINT64_MAX}, 1}), limit);
  REQUIRE_ERROR(dispatch("from_table", {64}, {Window{memory, 0, 1024}, memory}), bad_argument);
}

TEST_CASE("a schedule runs steps with swaps, split or not") {
  const auto first = counting<int>(5000);
  Work work{.needs = {.kernels = {{"add", test_source()}, {"move", test_source()}}}, .outputs = {0, 1}};
  const std::uint64_t bytes = first.size() * sizeof(int);
  work.buffers = {{"x", bytes, sizeof(int),
                   [&](std::uint64_t offset, std::uint64_t size) {
                     return HostBytes{std::as_bytes(std::span(first)).subspan(offset, size)};
                   }},
                  {"y", bytes, sizeof(int)}};
  using Given = std::variant<std::size_t, Value>;
  const Given x(std::in_place_index<0>, 0);
  const Given y(std::in_place_index<0>, 1);
  work.steps = {{{{Work::Launch{1, {5000}, {x, y}}}, {Work::Launch{0, {5000}, {y, Value(2)}}}}, 7, {{0, 1}}}};
  // Steps that never run, and swaps with nothing between them.
  work.steps.insert(work.steps.begin(), {{{Work::Fill{{0, 0, bytes}, "none"}}}, 0, {{0, 1}}});
  work.steps.push_back({{}, 4, {{0, 1}}});

  const auto splitting = GENERATE(Splitting::where_it_pays, Splitting::always);
  Schedule schedule(test_pool(), work, splitting);
  REQUIRE(schedule.in_pieces() == (splitting == Splitting::always));
  std::array<std::vector<int>, 2> results;
  const auto report = schedule.run({.output = [&](std::size_t output, std::span<const std::byte> block) {
    const auto* const values = reinterpret_cast<const int*>(block.data());
    results.at(output).append_range(std::span(values, block.size() / sizeof(int)));
  }});
  REQUIRE(results[0] == counting<int>(5000, 15));
  REQUIRE(results[1] == counting<int>(5000, 13));
  REQUIRE(report.workers.at(0).device_time.count() > 0);
  REQUIRE(std::accumulate(report.workers.begin(), report.workers.end(), 0UL,
                          [](auto sum, const auto& one) { return sum + one.items; }) == 7 * 2 * 5000);
}

TEST_CASE("a batch repeats what a device may be to blame for, and no more") {
  const Needs needs{.kernels = {{"add", test_source()}}};
  const auto start = counting<int>(4);
  const auto content = [&](std::uint64_t offset, std::uint64_t size) {
    return HostBytes{std::as_bytes(std::span(start)).subspan(offset, size)};
  };
  std::array<int, 5> attempts{};
  std::array<int, 5> results{};
  std::array<std::optional<ErrorKind>, 5> failures;
  const auto attempt = [&](std::size_t i, const Device&, const RunJob& run) {
    if (++attempts.at(i) < 3 ? i == 1 || i == 2 : i == 2) throw Error(ErrorKind::out_of_memory, "no room");
    // It is written, so it is not shared after all. Job 3 leaves its bounds.
    const Work::Launch add{0, {i == 3 ? 5 : 4}, {std::size_t{0}, Value(10 * i)}};
    run({.buffers = {{"x", 16, 4, content, "", "start"}}, .steps = {{{{add}}}}, .outputs = {0}},
        {.output = [&](std::size_t, auto bytes) { std::memcpy(&results.at(i), bytes.data(), sizeof(int)); }});
  };
  run_batch(test_pool(), needs, open_worksite(test_pool(), needs), 5,
            {attempt, [&](std::size_t i, const Error& error) { failures.at(i) = error.kind(); }});
  REQUIRE(attempts == std::array{1, 3, 3, 1, 1});
  REQUIRE(results == std::array{1, 11, 0, 0, 41});
  REQUIRE(failures == decltype(failures){{{}, {}, ErrorKind::out_of_memory, ErrorKind::out_of_bounds, {}}});
}

}  // namespace
}  // namespace clpool::testing
