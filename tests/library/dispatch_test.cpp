#include <array>
#include <sstream>

#include "tests/library/fixture.hpp"

namespace clpool::testing {

TEST_CASE_METHOD(Fixture, "arguments go by name, by position or both, and print themselves") {
  const auto x = session.upload(counting<float>(1000), {.name = "xs"});
  const auto out = session.buffer<float>(1000);
  const auto saxpy = session.kernel("saxpy");
  Arguments arguments{x, x, {"a", 2}, {"out", out}};
  run(session.list().dispatch(saxpy, {1000}, arguments));
  CHECK(contents(out)[999] == 3000);
  run(session.list().dispatch(saxpy, {1000}, arguments.set("a", 0.5)));
  CHECK(contents(out)[999] == 1500);

  std::ostringstream text;
  text << Arguments{x.slice(1, 2), {"a", 2.5}, {"v", numbers(1, 2)}, {"p", nullptr}};
  CHECK(text.str() == R"(("xs"[8 bytes at 4], a = 2.5, v = {1, 2}, p = null))");
}

TEST_CASE_METHOD(Fixture, "a wrong argument is refused by name, and the list stays as it was") {
  const auto add = kernel("add");
  const auto x = session.buffer<int>(4);
  auto list = session.list();
  list.dispatch(add, {4}, {x, 1});
  REQUIRE_ERROR(list.dispatch(add, {4}, {x}), bad_argument, "command 1", "\"amount\"");
  REQUIRE_ERROR(list.dispatch(add, {4}, {x, 1, 2}), bad_argument, "takes 2 arguments");
  REQUIRE_ERROR(list.dispatch(add, {4}, {x, {"amout", 1}}), bad_argument, "did you mean \"amount\"");
  REQUIRE_ERROR(list.dispatch(add, {4}, {x, 1, {"amount", 1}}), bad_argument, "twice");
  REQUIRE_ERROR(list.dispatch(add, {4}, {x, 1.5}), bad_argument, "\"amount\"");
  REQUIRE_ERROR(list.dispatch(add, {4}, {x, 1LL << 40}), bad_argument, "\"amount\"");
  REQUIRE_ERROR(list.dispatch(add, {4}, {3, 1}), bad_argument, "\"x\" takes a buffer");
  REQUIRE_ERROR(list.dispatch(add, {4}, {session.buffer<float>(4), 1}), bad_argument, "\"x\"", "holds float");
  REQUIRE_ERROR(list.dispatch(add, {4}, {Fixture().session.buffer<int>(4), 1}), bad_handle, "another session");
  REQUIRE(list.size() == 1);
  run(list);
  CHECK(contents(x) == std::vector{1, 1, 1, 1});
}

TEST_CASE_METHOD(Fixture, "structs, vectors, raw values and null reach the kernel") {
  const auto out = session.buffer<float>(5);
  const std::array<std::uint16_t, 2> pair{4, 65535};
  run(session.list().dispatch(kernel("unpack"), {1}, {numbers(-3, 1, 2, 2.5, 300), raw(pair), nullptr, out}));
  CHECK(contents(out) == std::vector<float>{-3, 2.5, 300, 65535, 1});
}

TEST_CASE_METHOD(Fixture, "exactly the items asked for run") {
  const auto x = session.buffer<int>(1100);
  run(session.list()
          .dispatch(kernel("add"), {.global = 1000, .local = 256}, {x, 1})
          .dispatch(kernel("add"), {997}, {x, 1}));
  std::vector<int> expected(997, 2);
  expected.resize(1000, 1);
  expected.resize(1100, 0);
  CHECK(contents(x) == expected);
  REQUIRE_ERROR(session.list().dispatch(kernel("reverse"), {.global = 1000, .local = 256}, {x, Local{256}}), bad_group,
                "768", "1024");
}

TEST_CASE_METHOD(Fixture, "a kernel sees its grid's true ids and sizes, in 64 bits") {
  constexpr std::uint64_t far = 1ULL << 40U;
  // More rows of groups than a GPU launches at once.
  constexpr std::uint64_t rows = 70001;
  const auto x = session.buffer<std::uint64_t>(rows * 3 * 4);
  run(session.list().dispatch(kernel("where"), {.global = {3, rows}, .local = {2, 1}, .offset = {far, 5}}, {x, 3}));
  std::vector<std::uint64_t> expected;
  for (std::uint64_t i = 0; i < rows * 3; ++i) expected.insert(expected.end(), {far + i % 3, 5 + i / 3, 3, rows});
  CHECK((contents(x) == expected));
}

TEST_CASE_METHOD(Fixture, "a grid may have more than 2^32 items") {
  constexpr std::uint64_t items = (1ULL << 32U) + 77;
  const auto x = session.buffer<std::uint64_t>(1);
  run(session.list().dispatch(kernel("ends"), {items}, {x}));
  CHECK(contents(x)[0] == items - 1);
}

TEST_CASE_METHOD(Fixture, "a range may start at any element, in global or constant memory") {
  const auto table = session.upload(counting<int>(100'000, 0));
  const auto x = session.buffer<int>(6);
  run(session.list().dispatch(kernel("from_table"), {3}, {table.slice(99'991, 3), x.slice(1, 3)}));
  CHECK(contents(x) == std::vector{0, 99'991, 99'992, 99'993, 0, 0});
  run(session.list().dispatch(kernel("reverse"), {.global = 4, .local = 4}, {x.slice(1, 4), Local{4}}));
  CHECK(contents(x) == std::vector{0, 0, 99'993, 99'992, 99'991, 0});
}

TEST_CASE_METHOD(Fixture, "a bound range is the limit, not the buffer behind it") {
  const auto x = session.buffer<int>(8);
  const auto at = session.upload(std::vector{1, 4});
  const Arguments arguments{x.slice(2, 4), at};
  const auto report =
      run(session.list().barrier().dispatch(kernel("scatter"), {2}, arguments, {.out_of_bounds = OutOfBounds::zero}));
  REQUIRE(report.warnings.size() == 1);
  CHECK(report.warnings[0].command == 1);
  CHECK(contents(x) == std::vector{0, 0, 0, 7, 0, 0, 0, 0});
  REQUIRE_ERROR(run(session.list().dispatch(kernel("scatter"), {2}, arguments)), out_of_bounds, "scatter", "\"x\"",
                "index 4", "size 4", ":4");
}

TEST_CASE_METHOD(Fixture, "a report has what kernels printed, and each command's timing") {
  const auto x = session.buffer<int>(1 << 20);
  const auto report = run(
      session.list().timed().dispatch(kernel("say"), {1}, {42}).barrier().dispatch(kernel("add"), {x.size()}, {x, 1}));
  CHECK(report.printed == "n is 42\n");
  REQUIRE(report.timings.size() == 3);
  CHECK(report.timings[0].end <= report.timings[2].start);
  CHECK(report.timings[2].start < report.timings[2].end);
  CHECK(report.status(2) == CommandStatus::done);
}

TEST_CASE_METHOD(Fixture, "effects tell which uploads can be spared") {
  const auto x = session.buffer<int>(10);
  const auto y = session.buffer<int>(10);
  CHECK(!kernel("move").effects({10}, {x, y})[1].needs_old_bytes);
  CHECK(kernel("move").effects({9}, {x, y})[1].needs_old_bytes);
  CHECK(!kernel("move").effects({10}, {x, y})[0].may_write);
}

TEST_CASE_METHOD(Fixture, "a recording replays, with changes for one replay only") {
  const auto x = session.buffer<int>(2);
  const auto y = session.buffer<int>(2);
  const auto other = session.buffer<int>(2);
  auto recording = session.recording();
  recording.begin().dispatch(kernel("add"), {2}, {x, 1}).copy(x, y).dispatch(kernel("add"), {1}, {y, 100});
  recording.end();
  run(session.list()
          .replay(recording, {}, 1000)
          .replay(recording, {{2, {{"x", other}}}, {0, {{"amount", 5}}}})
          .replay(recording));
  CHECK(contents(y) == std::vector{1106, 1006});
  CHECK(contents(other) == std::vector{100, 0});
  REQUIRE_ERROR(session.list().replay(recording, {{1, {{"x", y}}}}), usage, "not a dispatch");
  const auto fixed = session.buffer<int>(2, {.name = "fixed", .access = Access::read});
  REQUIRE_ERROR(session.list().replay(recording, {{0, {{"x", fixed}}}}), bad_access, "recorded command 0", "\"fixed\"");
  REQUIRE_ERROR(run(session.list().replay(recording, {{2, {{"x", other.slice(0, 0)}}}})), out_of_bounds,
                "recorded command 2");
}

TEST_CASE_METHOD(Fixture, "recording out of order is an error") {
  const auto x = session.buffer<int>(1);
  std::vector<int> host(1);
  auto recording = session.recording();
  REQUIRE_ERROR(recording.commands(), usage, "not begun");
  REQUIRE_ERROR(recording.end(), usage, "not begun");
  List& commands = recording.begin();
  REQUIRE_ERROR(recording.begin(), usage, "already begun");
  REQUIRE_ERROR(session.submit(commands), usage, "before its end");
  REQUIRE_ERROR(session.list().replay(recording), usage, "before its end");
  REQUIRE_ERROR(commands.read(x, host), usage, "on the device only");
  recording.end();
  REQUIRE_ERROR(commands.barrier(), usage, "already ended");
  REQUIRE_ERROR(recording.end(), usage, "already ended");
}

}  // namespace clpool::testing
