// What the analysis has to understand, and what it must not be fooled by.

#include <fmt/core.h>

#include <chrono>
#include <clpool/error.hpp>

#include "common/base/files.hpp"
#include "common/kernel/declared_access.hpp"
#include "tests/footprint/dispatch.hpp"
#include "tests/support/catch.hpp"

namespace clpool::test {
namespace {

constexpr const char* case_helpers = R"(
typedef struct { int count; int2 size; } Shape;
typedef struct { int a; int b; } Pair;
typedef struct { char a; int b; } Padded;
typedef struct { global const int* from; global int* to; } Ends;
constant int three = 3;
int get(global const int* p, int i) { return p[i]; }
void put(global int* p, int i) { p[i] = 1; }
int wrapped(int i, int n) { if (i < 0) return n - 1; if (i >= n) return 0; return i; }
void move(Ends* ends) { *ends->to = *ends->from; }
)";

/// Kernel number k has the body of case k. It runs on 60 items in groups of 10, with n = 50.
template <class Case>
wire::CompiledProgram compile_cases(const std::vector<Case>& cases, wire::Device::Kind kind = wire::Device::CPU,
                                    wire::Device::GroupForm form = wire::Device::ITEM_LOOPS) {
  std::string text = case_helpers;
  for (std::size_t k = 0; k < cases.size(); ++k) {
    text += fmt::format(
        "kernel void k{}(global const int* in, global int* out, local int* tile, int n, Shape shape) {{\n"
        "int i = get_global_id(0), l = get_local_id(0);\n{}\n}}\n",
        k, cases[k].body);
  }
  auto request = compile_request(text, {"-w"});
  request.mutable_device()->set_kind(kind);
  request.mutable_device()->set_group_form(form);
  return compile_program(request);
}

Dispatch case_dispatch(const wire::Kernel& kernel, std::uint64_t out_bytes) {
  Dispatch dispatch(kernel, line_of(60, 10));
  dispatch.buffer(60 * 4).buffer(out_bytes).buffer(10 * 4).value(50).value(std::vector{20, 0, 6, 7});
  return dispatch;
}

TEST_CASE("a dispatch is proved with the least buffer that fits, which needs no upload if it is all written") {
  struct Case {
    const char* body;
    std::uint64_t elements;
    bool overwritten;
  };
  const std::vector<Case> cases{
      {"out[i] = in[i];", 60, true},
      {"out[i] += 1;", 60, false},
      {"if (i < n) out[i] = 1;", 50, true},
      {"if (i >= n) return; put(out + 1, i - 1);", 50, true},
      {"if (i > 0 && i < n - 1) out[i] = in[i - 1] + in[i + 1];", 49, false},
      {"if (i >= n) return; if (i == 0 || i == n - 1) { out[i] = 0; return; } out[i] = in[i - 1];", 50, true},
      {"out[i] = i > 0 ? in[i - 1] : in[i < 59 ? i + 1 : i];", 60, true},
      {"out[i] = in[wrapped(i - 1, n)] + in[clamp(i + 9, 0, n - 1)] + in[abs(i - 30)];", 60, true},
      {"if (in[i]) out[i] = 1;", 60, false},
      {"if (in[i]) out[i] = 1; else out[i] = 2;", 60, true},
      {"out[get_group_id(0) * get_local_size(0) + l] = 1;", 60, true},
      {"int g = get_group_id(0) * 10 + l; if (g < n - 3) out[g] = 1;", 47, true},
      {"if (l == 0) out[get_group_id(0)] = 1;", 6, true},
      {"if (l == 0 && i > 0) out[get_group_id(0)] = 1;", 6, false},
      {"out[2 * i] = 1;", 119, false},
      {"out[2 * i] = 1; out[2 * i + 1] = 1;", 120, true},
      {"out[i / 6 * 6 + i % 6] = 1;", 60, true},
      {"int row = i / 6, column = i - row * 6; out[column * 10 + row] = 1;", 60, false},
      {"out[(i >> 2 << 2) + (i & 3)] = 1;", 60, true},
      {"out[mad24(i, three, 2)] = 1;", 180, false},
      {"for (int k = 0; k < n; ++k) out[i * n + k] = 1;", 3000, true},
      {"for (uint k = n; k > 0; k--) out[k - 1] = 1;", 50, true},
      {"for (int k = 0; k != n; k++) out[k] = 1;", 50, true},
      {"int k = n; while (k--) out[k] = 1;", 50, true},
      {"for (int k = i; k < 3 * n; k += get_global_size(0)) out[k] = 1;", 150, true},
      {"for (int k = l; k < 25; k += 10) out[get_group_id(0) * 25 + k] = 1;", 150, true},
      {"for (int k = 0; k <= i; ++k) out[i * 60 + k] = 1;", 3600, false},
      {"for (int k = 0; k < n; ++k) { if (in[k]) break; out[k] = 1; }", 50, false},
      {"for (int k = 0; k < n; ++k) { out[k] = 1; if (k == 5) return; }", 50, false},
      {"for (int k = 0; k < n && in[k]; ++k) out[k] = 1;", 50, false},
      {"int k = 0; for (; k + 4 <= n; k += 4) vstore4(0, 0, out + k); for (; k < n; ++k) out[k] = 1;", 50, true},
      {"global int* p = out + i; for (int k = 0; k < 3; ++k, p += 60) *p = 1;", 180, true},
      {"for (int s = 5; s > 0; s >>= 1) if (l < s) tile[l] += tile[l + s]; out[i] = tile[0];", 60, true},
      {"for (int s = 1; s < 10; s *= 2) if (l >= s) tile[l] += tile[l - s]; out[i] = tile[l];", 60, true},
      {"do { if (i >= n) break; out[i] = 1; } while (0);", 50, true},
      {"int at = i; for (int k = 1; k < 3; ++k, at += 60) out[at] = 1; out[at] = 2;", 180, true},
      {"switch (n) { case 1: out[99] = 1; case 50: out[i] = 1; break; default: out[-1] = 1; }", 60, true},
      {"atomic_inc(out + (uchar)in[i]);", 256, false},
      {"out[(uint)in[i] % n] = 1;", 50, false},
      {"int k = in[i]; if (k >= 0 && k < n) out[k] = 1;", 50, false},
      {"if (i < shape.count) out[i] = 1;", 20, true},
      {"int2 p = (int2)(i, 0) + 1; if (p.x <= shape.size.y) out[p.x - p.y] = 1;", 7, true},
      {"global Pair* p = (global Pair*)out; p[i].a = 1; p[i].b = 2;", 120, true},
      {"Padded v = {1, 2}; ((global Padded*)out)[i] = v;", 120, false},
      {"((global int2*)out)[i].x = 1;", 120, false},
      {"global int2* p = (global int2*)out + i; p->x = 1; (*p).y = 2;", 120, true},
      {"vstore3((int3)(1), i, out);", 180, true},
      {"vstore_half2((float2)(1), i, (global half*)out);", 60, true},
      {"frexp(1.0f, out + i);", 60, true},
      {"event_t e = async_work_group_strided_copy(out, tile, 10, 2, 0); wait_group_events(1, &e);", 19, false},
      {"local int t[4][10]; for (int k = 0; k < 4; ++k) t[k][l] = 1; out[i] = t[3][9 - l];", 60, true},
  };
  const auto program = compile_cases(cases);
  for (int k = 0; k < program.kernels_size(); ++k) {
    INFO(cases[k].body);
    const std::uint64_t bytes = cases[k].elements * 4;
    CHECK(case_dispatch(program.kernels(k), bytes).proved());
    CHECK_FALSE(case_dispatch(program.kernels(k), bytes - 1).proved());
    CHECK(case_dispatch(program.kernels(k), bytes).needs_old_bytes(1) == !cases[k].overwritten);
    CHECK(case_dispatch(program.kernels(k), bytes + 1).needs_old_bytes(1));
  }
}

TEST_CASE("what could stray is never proved") {
  struct Case {
    const char* body;
  };
  const std::vector<Case> cases{
      {"out[in[i]] = 1;"},
      {"if (in[i] < n) out[in[i]] = 1;"},
      {"int k = i * 100000000; if (k < n) out[k] = 1;"},
      {"out[(1L << 62) + i] = 1;"},
      {"out[i + 2147483647 + 2147483647 + 2] = 1;"},
      {"out[(char)(i + 100)] = 1;"},
      {"for (char k = 0; k < 3 * n; ++k) out[k] = 1;"},
      {"for (uint k = n; k >= 0; --k) out[k] = 1;"},
      {"for (int k = 0; k != n; k += 3) out[k] = 1;"},
      {"for (int k = 0; k < n; ++k) { out[k] = 1; k -= in[0]; }"},
      {"for (int k = 0; in[k] && k < 60; ++k) out[0] = 1;"},
      {"for (int s = 1; s < 2147483647; s *= 2) if (s < n) out[s] = 1;"},
      {"int k = 0; int* p = &k; *p = -1; out[k] = 1;"},
      {"int k = -1; out[k + 1] = k--;"},
      {"const int again = 0; *(int*)&again = 1; int k = 0; do out[k--] = 1; while (again);"},
      {"typedef int4 __attribute__((aligned(4))) Loose; ((global Loose*)(out + 1))->x = 1;"},
      {"int k = 0; again: out[k--] = 1; if (in[0]) goto again;"},
      {"int k = -1; switch (n) { case 1: if (i) { k = 0; case 50: out[k] = 1; } }"},
      {"int k = 0; switch (n) { case 50: k = -1; case 1: out[k] = 1; }"},
      {"global int* p = 0; if (i) p = out; *p = 1;"},
      {"global const int* p = out; for (int k = 0; k < 2; ++k) { out[0] = p[100]; p = in; }"},
      {"*(global int*)((global char*)out + 1) = 1;"},
      {"*(global int4*)(out + i) = 1;"},
      {"local int t[4][10]; t[0][l + 1] = 1;"},
      {"int a[4]; a[i] = 1;"},
      {"int4 v = 0; out[0] = v[i];"},
      {"tile[l + 1] = 1;"},
      {"out[(int)(i * 1.5f)] = 1;"},
      {"int k = -1; __builtin_assume((k = 0) == 0); out[k] = 1;"},
      {"int k = -1; __builtin_constant_p(k = 0); out[k] = 1;"},
      {"int k = 0; __builtin_expect(1, k = -1); out[k] = 1;"},
      {"if (n < 0) goto end; for (int k = 0; k <= n; k += 1 << 30) out[clamp(k, 0, 3)] = 1; end:;"},
  };
  const auto program = compile_cases(cases);
  for (int k = 0; k < program.kernels_size(); ++k) {
    INFO(cases[k].body);
    CHECK_FALSE(case_dispatch(program.kernels(k), 1 << 20).proved());
  }
}

TEST_CASE("a guard around a barrier counts, except on a CPU whose driver gets the barrier") {
  struct Case {
    const char* body;
  };
  const std::vector<Case> cases{
      {"if (i >= n) return; barrier(1); out[i] = 1;"},
      {"if (i < n) { wait_group_events(0, 0); out[i] = 1; }"},
      {"int k = in[i]; if (k >= 0 && k < n) { barrier(1); out[k] = 1; }"},
      {"for (int k = l; k < n; k += 7) { barrier(1); out[k] = 1; }"},
      {"for (int k = 0; k < 3; ++k) { barrier(1); if (i >= n) break; out[i] = 1; }"},
      {"int s = 1; while (s < i) s *= 2; if (s < n && s > 0) { barrier(1); out[s] = 1; }"},
      {"if (i >= n + 10) return; barrier(1); out[l] = 1;"},
      {"if (get_group_id(0) < 5) { barrier(1); out[l] = 1; }"},
      {"if (i < n) out[i] = 1; barrier(1); if (i >= n) return; out[i] = 2;"},
      {"int sum = 0; for (int k = 0; k < n; k += 10) { if (l < 5) sum += in[k]; barrier(1); out[k + l] = sum; }"},
      {"for (int s = 5; s > 0; s >>= 1) { if (l < s) tile[l] += tile[l + s]; barrier(1); }"},
  };
  for (const auto& [kind, form, trusted] : {std::tuple{wire::Device::GPU, wire::Device::BARRIERS, true},
                                            {wire::Device::CPU, wire::Device::ITEM_LOOPS, true},
                                            {wire::Device::CPU, wire::Device::BARRIERS, false}}) {
    const auto program = compile_cases(cases, kind, form);
    for (int k = 0; k < program.kernels_size(); ++k) {
      CAPTURE(cases[k].body, kind, form);
      CHECK(case_dispatch(program.kernels(k), 50 * 4).proved());
      CHECK(program.kernels(k).always_checked() == !trusted);
    }
  }
}

TEST_CASE("access is inferred whatever const says") {
  struct Case {
    const char* body;
    const char* in_and_out;
  };
  const std::vector<Case> cases{
      {"out[i] = get(in, i);", "r- -w"},
      {"tile[0] = out[i] + sizeof(in[0]);", "-- r-"},
      {"put((global int*)in, 0);", "-w --"},
      {"atomic_add(out, 1);", "-- rw"},
      {"vstore4(vload4(0, out), 0, (global int*)in);", "-w r-"},
      {"event_t e = async_work_group_copy(tile, out, 4, 0); wait_group_events(1, &e);", "-- r-"},
      {"tile[0] = *(i ? in : out);", "r- r-"},
      {"Ends ends = {in, out}; *ends.to = *ends.from;", "r- -w"},
      {"Ends ends = {in, out}; move(&ends);", "r- rw"},
      {"global int* p = out; for (int k = 0; k < n; ++k) { *p = 1; p = (global int*)in; }", "-w -w"},
      {"for (int k = 0; k < 2; ++k) { global int* p = k ? p : out; *p = 1; p = (global int*)in; }", "-w -w"},
      {"if (i) goto end; out[0] = in[0]; end:;", "r- -w"},
  };
  const auto program = compile_cases(cases);
  for (int k = 0; k < program.kernels_size(); ++k) {
    const auto access = [&](int index) {
      const wire::Parameter& parameter = program.kernels(k).parameters(index);
      return std::string{parameter.may_read() ? 'r' : '-', parameter.may_write() ? 'w' : '-'};
    };
    INFO(cases[k].body);
    CHECK(access(0) + " " + access(1) == cases[k].in_and_out);
  }
}

TEST_CASE("a kernel past the limits gets no footprint, and the widest access") {
  std::string text = "void f0(global int* p) { p[0] = 1; }\n";
  for (int k = 1; k <= 30; ++k) text += fmt::format("void f{0}(global int* p) {{ f{1}(p); f{1}(p + 1); }}\n", k, k - 1);
  const auto program = compile_text(text + "kernel void k(global const int* in, global int* out) { f30(out); }");
  const wire::Kernel& kernel = program.kernels(0);
  Dispatch dispatch(kernel, line_of(1, 1));
  CHECK_FALSE(dispatch.buffer(4).buffer(4096).proved());
  CHECK(ranges_around(dispatch.footprint({})[1].may_write) == std::vector<ByteRange>{{0, 4096}});
  CHECK_FALSE(kernel.parameters(0).may_write());
}

wire::Kernel shipped_kernel(const std::string& name) {
  return compile_text(read_file(CLPOOL_SOURCE_DIR "/kernels/" + name + ".cl", 1 << 20)).kernels(0);
}

std::vector<GridPiece> slabs_of(const GridShape& grid, std::size_t dimension, std::uint64_t thickness) {
  std::vector<GridPiece> slabs;
  for (std::uint64_t at = 0; at < grid.size[dimension]; at += thickness) {
    GridPiece& slab = slabs.emplace_back(GridPiece{{}, grid.size});
    slab.begin[dimension] = at;
    slab.end[dimension] = std::min(at + thickness, grid.size[dimension]);
  }
  return slabs;
}

std::optional<PieceConflict> conflict_of(const Dispatch& dispatch, std::size_t dimension = 0) {
  const auto slabs = slabs_of(dispatch.grid, dimension, dispatch.grid.group[dimension]);
  return find_conflict(dispatch.kernel, dispatch.grid, slabs, dispatch.arguments);
}

TEST_CASE("the shipped kernels are proved, spare their outputs' upload, and split") {
  const auto check = [](const Dispatch& dispatch, std::size_t output) {
    INFO(dispatch.kernel.name());
    CHECK(dispatch.proved());
    CHECK_FALSE(dispatch.needs_old_bytes(output));
    for (std::size_t d = 0; d < dispatch.grid.dimensions; ++d) CHECK_FALSE(conflict_of(dispatch, d));
  };
  const GridShape line = line_of(1000, 256), plane = plane_of(100, 70, 16);
  check(Dispatch(shipped_kernel("saxpy"), line).buffer(4000).buffer(4000).buffer(4000).value(1.0F), 2);
  check(Dispatch(shipped_kernel("blur"), plane).buffer(28000).buffer(28000).value(std::uint8_t{3}), 1);
  check(Dispatch(shipped_kernel("jacobi"), plane).buffer(19600).buffer(19600).value(70), 1);
  check(Dispatch(shipped_kernel("mandelbrot"), plane).buffer(28000).value(0.0).value(1.0F).value(9), 0);
  check(Dispatch(shipped_kernel("matmul"), plane)
            .buffer(70 * 33 * 4)
            .buffer(3300 * 4)
            .buffer(28000)
            .value(70)
            .value(100)
            .value(33),
        2);
  check(Dispatch(shipped_kernel("nbody"), line)
            .buffer(16000)
            .buffer(16000)
            .buffer(16000)
            .value(1000)
            .value(1.0F)
            .value(1.0F),
        2);
  check(Dispatch(shipped_kernel("reduce_sum"), line_of(1024, 256)).buffer(40000).buffer(16).value(10000L), 1);

  const wire::Kernel histogram = shipped_kernel("histogram");
  Dispatch counting(histogram, line_of(1024, 64));
  CHECK(counting.buffer(9999).buffer(1024).value(9999L).proved());
  CHECK(conflict_of(counting));
}

// Runs only when named. It prints the figures for docs/footprints.md.
TEST_CASE("speed", "[.]") {
  const auto measure = [](const Dispatch& dispatch) {
    using Clock = std::chrono::steady_clock;
    constexpr int rounds = 1000;
    auto best = Clock::duration::max();
    for (int attempt = 0; attempt < 50; ++attempt) {
      int proofs = 0;
      const auto start = Clock::now();
      for (int round = 0; round < rounds; ++round) proofs += dispatch.proved() ? 1 : 0;
      best = std::min(best, Clock::now() - start);
      REQUIRE(proofs == rounds);
    }
    fmt::print("{}: {} ns a proof\n", dispatch.kernel.name(), std::chrono::nanoseconds(best).count() / rounds);
  };
  constexpr int n = 1024, bytes = 4 * n * n;
  const GridShape plane = plane_of(n, n, 16);
  measure(Dispatch(shipped_kernel("saxpy"), line_of(n, 256)).buffer(bytes).buffer(bytes).buffer(bytes).value(1.0F));
  measure(Dispatch(shipped_kernel("jacobi"), plane).buffer(bytes).buffer(bytes).value(n));
  measure(
      Dispatch(shipped_kernel("matmul"), plane).buffer(bytes).buffer(bytes).buffer(bytes).value(n).value(n).value(n));
}

TEST_CASE("a piece of a naive matmul needs its own rows and columns") {
  const auto program = compile_text(R"(
    kernel void matmul(global float* a, global float* b, global float* c, int n) {
      int column = get_global_id(0), row = get_global_id(1);
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
      c[row * n + column] = sum;
    })");
  const auto matmul = [&](std::uint64_t n) {
    Dispatch dispatch(program.kernels(0), plane_of(n, n, 16));
    dispatch.buffer(4 * n * n).buffer(4 * n * n).buffer(4 * n * n).value(static_cast<int>(n));
    return dispatch;
  };
  CHECK(matmul(46340).proved());
  CHECK_FALSE(matmul(46341).proved());  // Its indices pass INT_MAX.

  const auto footprint = matmul(64).footprint({{16, 32, 0}, {48, 48, 1}});
  CHECK(ranges_around(footprint[0].may_read) == std::vector<ByteRange>{{32 * 256, 48 * 256}});
  REQUIRE(footprint[1].may_read.size() == 1);
  CHECK(footprint[1].may_read[0] == StridedBox{64, 128, {{256, 64}}, {64, 63 * 256 + 192}});
  CHECK(footprint[2].must_write == footprint[2].may_write);
  CHECK(ranges_inside(footprint[2].must_write).size() == 16);
  CHECK(ranges_inside(footprint[2].must_write, 15).empty());
  CHECK(ranges_around(footprint[2].may_write, 15) == std::vector<ByteRange>{{32 * 256 + 64, 47 * 256 + 192}});
}

TEST_CASE("aliases, window offsets and an unknown group count") {
  const wire::Kernel saxpy = shipped_kernel("saxpy");
  Dispatch dispatch(saxpy, line_of(100, 10));
  dispatch.buffer(400).buffer(400).buffer(400).value(1.0F);
  BoundArgument& out = dispatch.arguments[2];
  SECTION("in place") {
    out.buffer = dispatch.arguments[1].buffer;
    CHECK(dispatch.needs_old_bytes(2));
    CHECK_FALSE(conflict_of(dispatch));
  }
  SECTION("shifted over an input") {
    out = {.buffer = dispatch.arguments[1].buffer, .offset = 4, .length = 400};
    const auto conflict = conflict_of(dispatch);
    REQUIRE(conflict);
    CHECK((conflict->writer == 2 && conflict->other == 1));
  }
  SECTION("beside an input") {
    out = {.buffer = dispatch.arguments[1].buffer, .offset = 400, .length = 400};
    CHECK_FALSE(dispatch.needs_old_bytes(2));
  }
  SECTION("misaligned") {
    out.offset = 2;
    CHECK_FALSE(dispatch.proved());
    CHECK(dispatch.needs_old_bytes(2));
  }
  SECTION("before the worker has chosen a group") {
    dispatch.grid.group = {};
    CHECK(dispatch.proved());
    CHECK_FALSE(dispatch.needs_old_bytes(2));
  }
}

TEST_CASE("declared access is checked against the code") {
  const wire::Kernel saxpy = shipped_kernel("saxpy");
  const auto check = [&](const std::string& declaration) {
    return check_declared_access(std::array{&saxpy}, std::array{declaration}).at(0);
  };
  CHECK(check("x=read") == R"(x=read is redundant: clpool infers that kernel "saxpy" only reads "x")");
  CHECK(check("saxpy.out=readwrite").find("wider than needed") != std::string::npos);
  REQUIRE_ERROR(check("out=read"), bad_access, "only writes", "out=write");
  REQUIRE_ERROR(check("y=write"), bad_access, "only reads");
  REQUIRE_ERROR(check("outt=write"), bad_argument, "did you mean \"out\"");
  REQUIRE_ERROR(check("a=read"), bad_argument, "no kernel here has a buffer");
  REQUIRE_ERROR(check("out"), usage, "NAME=read");
}

}  // namespace
}  // namespace clpool::test
