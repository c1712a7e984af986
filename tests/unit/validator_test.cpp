// One test for each rule, on messages as any client could send them.

#include "common/validation/validator.hpp"

#include <google/protobuf/text_format.h>
#include <rapidcheck.h>

#include <set>

#include "common/validation/block.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

template <class Message>
Message from_text_format(const std::string& text) {
  Message message;
  REQUIRE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

/// A session with the buffers "any" (1), "table" (2: kernels may only read it) and "hidden" (3: for dispatches only).
struct Checked {
  Checked() {
    const auto program = from_text_format<wire::CompiledProgram>(R"(
      kernels { name: "k" local_memory: 24
        parameters { name: "in" space: GLOBAL is_restrict: true may_read: true type { name: "int" size: 4 alignment: 4 } }
        parameters { name: "out" space: GLOBAL is_restrict: true may_write: true type { name: "int" size: 4 alignment: 4 } } }
      kernels { name: "one" needs_whole_groups: true local_memory: 24
        parameters { name: "tile" space: LOCAL type { name: "int" size: 4 alignment: 4 } } }
      kernels { name: "lookup" parameters { name: "t" space: CONSTANT may_read: true type { name: "int" size: 4 alignment: 4 } } }
      kernels { name: "scalar" required_group: [4, 1, 1] parameters { name: "n" type { name: "int" size: 4 alignment: 4 } } }
      kernels { name: "wide" needs_fp64: true }
      kernels { name: "narrow" needs_fp16: true }
      kernels { name: "bare" })");
    validator.add_program(9, std::make_shared<KernelTable>(program.kernels()));
    run(R"(create { buffer: 1 size: 100 access: 15 usage: 7 name: "any" })",
        R"(create { buffer: 2 size: 100 access: 9 usage: 7 name: "table" })",
        R"(create { buffer: 3 size: 100 access: 15 usage: 2 name: "hidden" })");
  }

  template <class... Text>
  Tally run(const Text&... commands) {
    wire::CommandList list;
    ((*list.add_commands() = from_text_format<wire::Command>(commands)), ...);
    Tally tally;
    validator.validate(list, 0, tally);
    return tally;
  }

  Tally dispatch(int kernel, const std::string& rest) {
    return run("dispatch { program: 9 timeout_ms: 1 kernel: " + std::to_string(kernel) + " " + rest + "}");
  }

  Tally bind(const std::string& in, const std::string& out) {
    return dispatch(0, "global: 1 arguments { kind: RANGE " + in + "} arguments { kind: RANGE " + out + "}");
  }

  Validator validator{
      from_text_format<wire::Device>(R"(name: "chip" max_allocation: 500 local_memory: 64 constant_memory: 32
                          address_bits: 64 max_group_items: 64 max_group_size: [64, 16, 4])"),
      1000};
};

}  // namespace

TEST_CASE_METHOD(Checked, "rule: tickets and the cache name checked ranges") {
  const auto bytes = [](std::size_t size) { return '"' + std::string(size, 'x') + '"'; };
  const auto ticket = " region { row_bytes: 8 rows: 1 slices: 1 } pitch { row: 8 slice: 8 } secret: " + bytes(16);
  const auto other = " { worker: " + bytes(32) + " } }";
  CHECK(run("offer { buffer: 1" + ticket + " receiver" + other).offered_parcels == 1);
  REQUIRE_ERROR(run("offer { buffer: 2" + ticket + " receiver" + other), bad_access, "host read");
  REQUIRE_ERROR(run("fetch { buffer: 1 offset: 93" + ticket + " source" + other), bad_range, "93..101");
  REQUIRE_ERROR(run("fetch { buffer: 1" + ticket + " }"), bad_handle, "key has 32 bytes");
  REQUIRE_ERROR(run("offer { buffer: 1 receiver" + other), bad_handle, "secret has 16 bytes");
  REQUIRE_ERROR(run("keep { buffer: 1 length: 101 fingerprint: " + bytes(32) + " }"), bad_range);
  REQUIRE_ERROR(run("restore { buffer: 3 length: 1 }"), bad_access, "transfer");
  REQUIRE_ERROR(run("restore { buffer: 1 length: 1 fingerprint: " + bytes(32) + " }"), bad_handle, "digest has 32");
}

TEST_CASE_METHOD(Checked, "rule: handles belong to the session") {
  REQUIRE_ERROR(run("barrier {}", "discard { buffer: 4 }"), bad_handle, "command 1 (discard)", "buffer 4");
  REQUIRE_ERROR(run("release { buffer: 1 }", "release { buffer: 1 }"), bad_handle, "command 1");
  REQUIRE_ERROR(dispatch(7, "global: 1"), bad_handle, "kernel 7");
  REQUIRE_ERROR(run("replay { recording: 5 }"), bad_handle, "recording 5");
  REQUIRE_ERROR(run("forget { id: 1 }"), bad_handle);
}

TEST_CASE_METHOD(Checked, "rule: ids are never reused") {
  REQUIRE_ERROR(run("release { buffer: 3 }", "create { buffer: 3 }"), bad_handle, "above 3");
}

TEST_CASE_METHOD(Checked, "rule: enums and bits are known") {
  REQUIRE_ERROR(run(""), unsupported, "no such command");
  REQUIRE_ERROR(run("create { buffer: 4 access: 16 }"), bad_access, "unknown bits");
  REQUIRE_ERROR(dispatch(6, "global: 1 out_of_bounds: 5"), bad_argument, "mode 5");
  REQUIRE_ERROR(dispatch(2, "global: 1 arguments { kind: 9 }"), bad_argument, "unknown kind");
}

TEST_CASE_METHOD(Checked, "rule: a range lies in its buffer, and cannot overflow") {
  run("discard { buffer: 1 offset: 100 }");
  REQUIRE_ERROR(run("discard { buffer: 1 offset: 96 length: 5 }"), bad_range, "bytes 96..101 of \"any\"",
                "its 100 bytes");
  REQUIRE_ERROR(run("read { buffer: 1 offset: 8 length: 18446744073709551612 }"), bad_range, "overflows");
  REQUIRE_ERROR(bind("buffer: 1 offset: 4 length: 100", "buffer: 3"), bad_range, "parameter \"in\"");
}

TEST_CASE_METHOD(Checked, "rule: a rectangle's pitches hold its rows") {
  REQUIRE_ERROR(run("read_rect { buffer: 1 region { row_bytes: 8 rows: 2 slices: 1 } pitch { row: 7 } }"), bad_range,
                "row pitch of 7");
  REQUIRE_ERROR(run("write_rect { buffer: 1 region { row_bytes: 8 rows: 2 slices: 2 } pitch { row: 8 slice: 15 } }"),
                bad_range, "slice pitch of 15");
  REQUIRE_ERROR(
      run("read_rect { buffer: 1 region { row_bytes: 1 rows: 3 slices: 1 } pitch { row: 9223372036854775808 } }"),
      bad_range, "overflows");
}

TEST_CASE_METHOD(Checked, "rule: a buffer's access permits the command") {
  REQUIRE_ERROR(run("copy { source_buffer: 1 target_buffer: 2 length: 4 }"), bad_access, "\"table\" needs access write",
                "read, host write");
  REQUIRE_ERROR(run("read { buffer: 2 }"), bad_access, "host read");
  REQUIRE_ERROR(bind("buffer: 1", "buffer: 2"), bad_access, "parameter \"out\"");
  CHECK(bind("buffer: 2", "buffer: 1").touched == std::vector<Touch>{{2, false}, {1, true}});
}

TEST_CASE_METHOD(Checked, "rule: a buffer's usage permits the command") {
  REQUIRE_ERROR(run("fill { buffer: 3 pattern: 'a' }"), bad_access, "\"hidden\" needs usage transfer",
                "only: dispatch");
  REQUIRE_ERROR(dispatch(2, "global: 1 arguments { kind: RANGE buffer: 3 }"), bad_access, "usage constant");
}

TEST_CASE_METHOD(Checked, "rule: a fill is aligned to its pattern") {
  REQUIRE_ERROR(run("fill { buffer: 1 length: 6 pattern: 'abc' }"), bad_range, "not 3");
  REQUIRE_ERROR(run("fill { buffer: 1 offset: 2 length: 8 pattern: 'abcd' }"), bad_range, "4 bytes", "2 and 8");
  REQUIRE_ERROR(run("fill { buffer: 1 length: 6 pattern: 'abcd' }"), bad_range, "0 and 6");
}

TEST_CASE_METHOD(Checked, "rule: an update brings as many bytes as its range has") {
  REQUIRE_ERROR(run("update { buffer: 1 length: 4 data: 'abc' }"), bad_range, "4 bytes, but 3");
}

TEST_CASE_METHOD(Checked, "rule: a copy does not overlap itself") {
  run("copy { source_buffer: 1 target_buffer: 1 target_offset: 8 length: 8 }");
  REQUIRE_ERROR(run("copy { source_buffer: 1 target_buffer: 1 target_offset: 7 length: 8 }"), overlap, "0..8", "7..15",
                "\"any\"");
  const std::string columns =
      "copy_rect { source_buffer: 1 target_buffer: 1 region { row_bytes: 4 rows: 5 slices: 1 } source_pitch { row: 10 "
      "} target_pitch { row: 10 } ";
  run(columns + "target_offset: 4 }");
  REQUIRE_ERROR(run(columns + "target_offset: 7 }"), overlap);
}

TEST_CASE_METHOD(Checked, "rule: restrict parameters may overlap") {
  CHECK_NOTHROW(bind("buffer: 1 length: 12", "buffer: 1 offset: 8 length: 8"));
}

TEST_CASE_METHOD(Checked, "rule: arguments fit their parameters") {
  REQUIRE_ERROR(dispatch(0, "global: 1"), bad_argument, "takes 2 arguments");
  REQUIRE_ERROR(dispatch(3, "global: 4 arguments { value: 'ab' }"), bad_argument, "\"n\"", "4 bytes", "2 bytes");
  REQUIRE_ERROR(dispatch(3, "global: 4 arguments { kind: NULL_POINTER }"), bad_argument, "\"n\" takes a value");
  REQUIRE_ERROR(bind("buffer: 1 offset: 2", "buffer: 3"), bad_range, "\"in\"", "multiple of 4");
}

TEST_CASE_METHOD(Checked, "rule: a grid has 1 to 3 dimensions, and countable items") {
  REQUIRE_ERROR(dispatch(6, ""), bad_grid, "not 0");
  REQUIRE_ERROR(dispatch(6, "global: [1, 1, 1, 1]"), bad_grid, "not 4");
  REQUIRE_ERROR(dispatch(6, "global: [4, 0]"), bad_grid, "no items");
  REQUIRE_ERROR(dispatch(6, "global: [4294967296, 4294967296]"), bad_grid, "limit");
  REQUIRE_ERROR(dispatch(6, "global: 2 origin: 18446744073709551615"), bad_grid, "limit");
  REQUIRE_ERROR(dispatch(6, "global: 2 origin: [1, 1]"), bad_grid, "offset has 2");
}

TEST_CASE_METHOD(Checked, "rule: a group fits the device and the kernel") {
  REQUIRE_ERROR(dispatch(6, "global: 2 local: 0"), bad_group, "at least 1");
  REQUIRE_ERROR(dispatch(6, "global: [9, 9] local: [1, 17]"), bad_group, "limit of 16");
  REQUIRE_ERROR(dispatch(6, "global: [9, 9] local: [16, 8]"), bad_group, "128 items", "limit of 64");
  REQUIRE_ERROR(dispatch(3, "global: 8 local: 8"), bad_group, "requires groups of 4,1,1");
  REQUIRE_ERROR(dispatch(1, "global: [10, 3] local: [4, 1]"), bad_group, "8,3 and 12,3");
}

TEST_CASE_METHOD(Checked, "rule: local and constant memory fit the device") {
  dispatch(1, "global: 1 arguments { kind: LOCAL length: 40 }");
  REQUIRE_ERROR(dispatch(1, "global: 1 arguments { kind: LOCAL length: 44 }"), out_of_memory, "\"tile\"", "68 bytes",
                "has 64");
  REQUIRE_ERROR(dispatch(1, "global: 1 arguments { kind: LOCAL length: 18446744073709551615 }"), out_of_memory);
  REQUIRE_ERROR(dispatch(2, "global: 1 arguments { kind: RANGE buffer: 1 length: 36 }"), out_of_memory, "36 bytes",
                "has 32");
}

TEST_CASE_METHOD(Checked, "rule: the device has the features") {
  // With no obstacle from the compiler, its only doubles were constants.
  dispatch(4, "global: 1");
  REQUIRE_ERROR(dispatch(4, "global: 1 strict_floats: true"), unsupported, "fp64", "chip", "0.5f");
  REQUIRE_ERROR(dispatch(5, "global: 1"), unsupported, "fp16");
  REQUIRE_ERROR(dispatch(6, "global: 1 strict_floats: true"), unsupported, "strict");
}

TEST_CASE_METHOD(Checked, "rule: buffers fit the device and the quota") {
  REQUIRE_ERROR(run("create { buffer: 4 size: 501 name: 'big' }"), out_of_memory, "\"big\"", "500 bytes");
  REQUIRE_ERROR(run("create { buffer: 4 size: 500 }", "create { buffer: 5 size: 201 }"), out_of_memory,
                "only 200 bytes");
}

TEST_CASE_METHOD(Checked, "rule: a wait follows its signal") {
  run("signal { event: 7 }", "wait { event: 7 }");
  REQUIRE_ERROR(run("reset { event: 7 }", "wait { event: 7 }"), stuck_wait, "event 7");
}

TEST_CASE_METHOD(Checked, "rule: a list announces the transfers that it has") {
  REQUIRE_ERROR(run("read { buffer: 1 length: 4 }"), protocol, "do not add up");
}

TEST_CASE_METHOD(Checked, "rule: a replay checks its changes, and that what was recorded still exists") {
  run("record { recording: 4 commands { dispatch { program: 9 kernel: 2 timeout_ms: 1 global: 1 arguments { kind: "
      "RANGE buffer: 1 } } } }");
  CHECK(run("replay { recording: 4 times: 3 }").kernels == std::vector<KernelId>{{9, 2}});
  REQUIRE_ERROR(run("replay { recording: 4 changes { argument { kind: RANGE buffer: 2 offset: 200 } } }"), bad_range,
                "recorded command 0");
  REQUIRE_ERROR(run("replay { recording: 4 changes { parameter: 1 } }"), bad_argument);
  REQUIRE_ERROR(run("release { buffer: 1 }", "replay { recording: 4 }"), bad_handle, "buffer 1");
  REQUIRE_ERROR(run("forget { id: 9 }", "replay { recording: 4 }"), bad_handle, "program 9");
  REQUIRE_ERROR(run("record { recording: 5 commands { release { buffer: 1 } } }"), usage);
}

TEST_CASE_METHOD(Checked, "a refused list changes nothing") {
  run("signal { event: 7 }");
  REQUIRE_ERROR(run("create { buffer: 4 size: 8 }", "release { buffer: 1 }", "reset { event: 7 }",
                    "signal { event: 8 }", "forget { id: 9 }", ""),
                unsupported);
  CHECK(validator.memory() == 300);
  run("discard { buffer: 1 }", "wait { event: 7 }", "create { buffer: 4 }", "forget { id: 9 }");
  REQUIRE_ERROR(run("wait { event: 8 }"), stuck_wait);
}

TEST_CASE("blocks overlap exactly if they share a byte") {
  REQUIRE(rc::check([] {
    const auto up_to = [](std::uint64_t limit) {
      return *rc::gen::resize(100, rc::gen::inRange<std::uint64_t>(0, limit));
    };
    std::array<Block, 2> blocks;
    std::multiset<std::uint64_t> bytes;
    for (Block& block : blocks) {
      block = {up_to(12), up_to(3) + 1, up_to(3) + 1, up_to(3) + 1};
      block.row_pitch += up_to(9);
      block.slice_pitch = block.row_pitch * block.rows + up_to(9);
      for (std::uint64_t i = 0; i < block.bytes(); ++i)
        bytes.insert(block.row_offset(i / block.row_bytes) + i % block.row_bytes);
    }
    RC_ASSERT(overlap(blocks[0], blocks[1]) == (std::ranges::adjacent_find(bytes) != bytes.end()));
  }));
}

}  // namespace clpool
