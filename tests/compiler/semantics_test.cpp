#include <bit>
#include <climits>
#include <cmath>
#include <limits>

#include "tests/compiler/running.hpp"

using namespace clpool;
using namespace clpool::test;

namespace {

struct Expectation {
  std::string code;  ///< Sets r. The ints `zero`, `one` and `most` and the float `nan` are unknown to the optimiser.
  long result;
};

void require_results(const std::string& declarations, const std::vector<Expectation>& expectations) {
  std::string text = declarations + "kernel void k(global long* out, int zero, int one, int most, float nan) {\n";
  for (std::size_t i = 0; i < expectations.size(); ++i)
    text += fmt::format("{{ long r; {} out[{}] = r; }}\n", expectations[i].code, i);
  const auto compiled = compile_text(text + "}");
  for (const std::string& variant : {std::string(), std::string(option_proved) + option_no_offsets}) {
    const RunResult result = BuiltProgram(compiled, variant)
                                 .run("k", one_item, {std::vector<long>(expectations.size()), 0, 1, INT_MAX, NAN});
    CHECK(!result.fault);
    for (std::size_t i = 0; i < expectations.size(); ++i) {
      INFO(expectations[i].code << variant);
      CHECK(result.arguments[0].as<long>()[i] == expectations[i].result);
    }
  }
}

}  // namespace

TEST_CASE("what C leaves undefined has one result") {
  require_results(
      "int forgetful(int x) { if (x) return 5; }",
      {{"r = most + one > most;", 0},
       {"int i = most; i++; r = i < 0;", 1},
       {"r = most * 2 / 2;", -1},
       {"r = -(-most - one) < 0;", 1},
       {"r = (int)abs(-most - one) < 0;", 1},
       {"r = mad24(most, 2, one);", -1},
       {"r = 7 / zero;", 7},
       {"r = 7 % zero;", 0},
       {"r = 7u / 0;", 7},
       {"r = (-most - one) / -one;", INT_MIN},
       {"r = (-most - one) % -one;", 0},
       {"r = LONG_MIN; r /= -one;", LONG_MIN},
       {"int4 q = (int4)(8, 8, INT_MIN, 8) / (int4)(zero, 2, -one, -one); r = (long)q.x + q.y + q.z + q.w;",
        INT_MIN + 4L},
       {"char2 q = (char2)(-128, 9); q /= (char)-one; r = q.x + q.y;", -137},
       {"r = ((ulong3)(9) % (ulong3)(zero, 4, 5)).y + ((ushort2)(9) / (ushort)zero).x;", 10},
       {"r = (int)nan;", 0},
       {"r = (int)(float)most;", INT_MAX},
       {"r = (int)(-1e30f * one);", INT_MIN},
       {"r = (uint)(-2.5f * one);", 0},
       {"r = (uint)(4294967296.0f * one);", UINT_MAX},
       {"r = (long)(0x1p63f * one);", LONG_MAX},
       {"r = (uchar)(257.5f * one);", 1},
       {"r = convert_int2_rtp((float2)(nan, 1.5f * one)).y + convert_int(nan);", 2},
       {"r = forgetful(zero);", 0},
       {"int unset; int self = self + 1; r = unset + self;", 1},
       {"int own[9]; r = own[one + 3];", 0},
       {"goto past; int skipped = 3; past: r = skipped;", 0},
       {"struct { char c; int i; } s; s.c = 1; r = ((int*)&s)[zero];", 1},
       {"union { char c; long l; } u = {2}; r = u.l;", 2},
       {"int3 v = (int3)(one); r = as_int4(v).w + ((int*)&v)[3];", 0},
       {"int3 v = (int3)(one), w = v; v.hi = (int2)(2, 3); w.z = 4; r = v.odd.y + w.hi.y + w[one] + w.z;", 8},
       {"int* kept; { int gone = 4; kept = &gone; } int later[2] = {one, one}; r = *kept + later[one];", 5}});
}

TEST_CASE("what C defines is kept") {
  std::string long_sum = "r = one";
  for (int i = 0; i < 600; ++i) long_sum += i % 3 == 0 ? " - one" : " + one";
  require_results(
      R"(
    typedef struct { short id; float3 at; int list[3]; union { float f; uint u; }; } Thing;
    enum Colour { RED = -2, GREEN, BLUE = 7 };
    constant Thing things[2] = {{1, (float3)(1, 2, 3), {4}}, {.list = {[2] = 9}, .f = 1.0f}};
    constant char* constant greeting = "hi";
    Thing make(int n) { Thing t = {.list = {n, n + 1}}; return t; }
    void swap(int* a, int* b) { int t = *a; *a = *b; *b = t; }
    int next(int* counter) { return (*counter)++; }
    float __attribute__((overloadable)) twice(float x) { return 2 * x; }
    int __attribute__((overloadable)) twice(int x) { return 3 * x; }
    kernel void other(global long* out) { local int own[2]; own[1] = 6; *out = own[1]; }
    )",
      {{long_sum + ";", 201},
       {"r = things[zero].at.z + things[zero].list[0] + things[one].list[2];", 16},
       {"r = things[one].u;", 0x3f800000},
       {"r = greeting[one] + sizeof(Thing) + GREEN + vec_step(int3);", 'i' + 48 - 1 + 4},
       {"r = make(4).list[one];", 5},
       {"int a = 1, b = 2; swap(&a, &b); r = 10 * a + b;", 21},
       {"int n = 0, a[3] = {0}; a[next(&n)] += 5; a[n++]++; r = 100 * n + 10 * a[0] + a[1];", 251},
       {"int4 v = (int4)(9); v.zx = (int2)(1, 2); v.hi.y += 3; r = v.x * 1000 + v.y * 100 + v.z * 10 + v.w;", 2922},
       {"int3 v = (int3)((int2)(one), 5); v.z *= 2; v++; r = v.z + (v > 2).z + ((int4)true).x;", 9},
       {"r = 0; switch (one) { case 0: r = 5; case 1: r += 1; case 2: r += 2; break; default: r = 9; }", 3},
       {"r = 0; for (int i = 0, j = 9; i < j; ++i, --j) { if (i == 1) continue; r += j; }", 27},
       {"r = 0; do { int fresh; r += ++fresh; } while (r < 3);", 3},
       {"int a[4], *p = a + 3, *q = &a[one]; r = (p - q) * 100 + (q < p) * 10 + !p + (p != 0);", 211},
       {"char c = 127; c += one; uchar u = 0; u--; bool b = 256 * one; r = c + u + b;", 128},
       {"int i = 7; i *= 1.5f; i <<= 33; i %= 7; r = i;", 6},
       {"float whole; float part = fract(2.25f * one, &whole); r = whole * 100 + part * 4;", 201},
       {"int d = one - 5; if (d < 0) d = -d; uint u = most; r = d + ((u << 3 | u >> 29) & 15);", 15},
       {"long x = -10 * one; r = (x < 0) + 2 * (x >= 5) + 4 * (x > -20) + 8 * ((long2)(x, one) <= 0).x;", -3},
       {"r = twice(one) + twice(2.0f);", 7},
       {"r = ({ int t = one + 1; t * t; }) + (int[]){4, 5}[one];", 9},
       {"char text[5] = \"ab\"; r = text[one] + text[4];", 'b'},
       {"r = one ? zero ? 1 : 2 : 3; r += (one, 5) + (2 - one == 1) - - one;", 9},
       {"other(out); r = out[0]; out[0] = 201;", 6}});
}

TEST_CASE("GNU forms and Clang's builtins give what Clang defines") {
  require_results(
      "", {{"int n = one; r = (n++ ?: 9) * 100 + (zero ?: n++) * 10 + n;", 123},
           {"int own = 4, *none = 0; r = *(none ?: &own);", 4},
           {"r = __builtin_popcount(most) + __builtin_popcountl(-one) * 100 + __builtin_parity(most) * 10000;", 16431},
           {"r = __builtin_clz(one) + __builtin_clzl(one) * 100 + __builtin_clzs(one) * 10000;", 156331},
           {"r = __builtin_ctz(8 * one) + __builtin_ffs(8 * one) * 10 + __builtin_ffs(zero) + __builtin_ctzl((1UL << "
            "40) * one) * 100;",
            4043},
           {"r = __builtin_bswap32(0x11223344 * one) + __builtin_bswap16(0x100 * one);", 0x44332212},
           {"r = __builtin_bswap64(0x0100000000000200 * one);", 0x0002000000000001},
           {"r = __builtin_bitreverse32(6 * one) + __builtin_bitreverse8(one);", 0x60000080},
           {"r = __builtin_rotateleft32(0x80000001, one) + __builtin_rotateright8(one, one);", 131},
           {"r = __builtin_abs(-3 * one) + __builtin_labs(-10 * one);", 13},
           {"r = __builtin_fabsf(-2.0f * one) + __builtin_fmaf(one, 10, 20) + __builtin_isnan(nan) * 100;", 132},
           {"float f = one; int i; __builtin_memcpy(&i, &f, 4); r = i;", 0x3f800000},
           {"short s[2]; __builtin_memset(s, one, 3); r = s[0] + s[one];", 258},
           {"r = __builtin_convertvector((float2)(2.5f * one, -3), int2).x;", 2},
           {"int2 a = (int2)(one, 2); r = __builtin_shufflevector(a, a * 10, 3, 0).x;", 20},
           {"r = 1; if (zero) __builtin_unreachable(); r += __builtin_nontemporal_load(&r);", 2},
           {"__auto_type a = one; __typeof__(a) b[] = {[0 ... 2] = 4}; switch (a) { case 0 ... 3: r = b[2]; }", 4}});
}

TEST_CASE("exactly the grid's items run, and helpers see the whole grid") {
  const BuiltProgram program(compile_text(R"(
    size_t place(uint d) { return get_global_id(d) - get_global_offset(d); }
    kernel void k(global int* out) {
      out[place(1) * get_global_size(0) + place(0)] =
          get_global_id(0) + 100 * get_global_id(1) + 1000 * get_group_id(0) + 10000 * get_num_groups(0) +
          100000 * get_work_dim() + get_global_id(3) + get_global_size(7) - 1;
    })"));
  const RunResult result = program.run("k", {2, {3, 2, 1}, {10, 5, 0}, {2, 4, 1}}, {Ints(6)});
  CHECK(!result.fault);
  CHECK(result.arguments[0].as<int>() == Ints{220510, 220511, 221512, 220610, 220611, 221612});
}

TEST_CASE("local memory starts as zeros in every group") {
  auto request = compile_request(R"(
    kernel void k(global int* seen, local uchar* given) {
      local uchar own[101];
      local int single, wide[104];
      for (int i = get_local_id(0); i < 101; i += get_local_size(0)) atomic_or(seen, own[i] | given[i] | wide[i + 3] | single);
      barrier(CLK_LOCAL_MEM_FENCE);
      for (int i = get_local_id(0); i < 101; i += get_local_size(0)) own[i] = given[i] = wide[i + 3] = single = 0x5a;
      barrier(CLK_LOCAL_MEM_FENCE);
      atomic_max(seen + 1, own[100] + given[100]);
    })");
  request.mutable_device()->set_kind(GENERATE(wire::Device::CPU, wire::Device::GPU));
  const auto compiled = compile_program(request);
  for (const char* variant : {"", option_proved}) {
    const RunResult result =
        BuiltProgram(compiled, variant).run("k", line_of(4096, 8), {Ints(2), std::vector<char>(101)});
    CHECK(result.arguments[0].as<int>() == Ints{0, 0xb4});
  }
}

TEST_CASE("a group shares a strided copy", "[long]") {
  const BuiltProgram program(compile_text(R"(
    kernel void k(global int* x, ulong count) {
      local int shared[4];
      event_t done = async_work_group_strided_copy(shared, x, count, 2, 0);
      wait_group_events(1, &done);
      x[get_local_id(0)] = shared[3 - get_local_id(0)];
    })"));
  CHECK(program.run("k", line_of(3, 3), {Ints{1, 2, 3, 4, 5, 6, 7}, 4L}).arguments[0].as<int>() ==
        Ints{7, 5, 3, 4, 5, 6, 7});
  const RunResult endless = program.run("k", line_of(3, 3), {Ints{1, 2, 3, 4, 5}, -1L});
  CHECK(endless.fault);
  CHECK(endless.arguments[0].as<int>() == Ints{0, 5, 3, 4, 5});
}

TEST_CASE("strict floats are neither fused nor left subnormal, and have one NaN") {
  const BuiltProgram program(compile_text(R"(
    typedef struct { int n; float list[3]; } Mixed;
    kernel void k(global float* x, global float* out, float given) {
      for (int i = 0; i < 4; ++i) out[i] = x[i];
      ((global float4*)out)[1] = ((global float4*)x)[0];
      vstore4(vload4(0, x), 2, out);
      ((global Mixed*)out)[3] = *(global Mixed*)x;
      out[16] = x[4] * x[4] + x[5];
      out[17] = mad(x[4], x[4], x[5]);
      out[18] = x[3] * 0x1p-127f;
      out[19] = x[0] * 0x1p100f + given * 0x1p100f;
    })",
                                          {"-cl-fast-relaxed-math"}),
                             option_strict);
  using Words = std::vector<std::uint32_t>;
  const auto bits = [](float x) { return std::bit_cast<std::uint32_t>(x); };
  const Words x{1, 0x80000001, 0xffa00001, bits(1), bits(1 + 0x1p-12F), bits(-1 - 0x1p-11F)};
  Words expected;
  for (const std::uint32_t first : {0, 0, 0, 1})
    expected.insert(expected.end(), {first, 0x80000000, 0x7fc00000, bits(1)});
  expected.resize(20);
  const RunResult result = program.run("k", one_item, {x, Words(20, 9), std::numeric_limits<float>::denorm_min()});
  CHECK(result.arguments[1].as<std::uint32_t>() == expected);
}

TEST_CASE("a kernel may have a name that the driver or the rewritten source uses") {
  const std::vector<std::string> names{"step", "length", "rotate", "min", "item", "clp_check"};
  std::string text;
  for (const auto& name : names)
    text += fmt::format("kernel void {}(global int* x) {{ *x = {}; }}\n", name, name.size());
  const BuiltProgram program(compile_text(text));
  for (const auto& name : names)
    CHECK(program.run(name, one_item, {Ints{0}}).arguments[0].as<int>() == Ints{static_cast<int>(name.size())});
}

TEST_CASE("printf takes only a literal format that fits its arguments") {
  const auto printing = [](const std::string& arguments) {
    return compile_text("kernel void k(constant char* text, float2 v) {\nprintf(" + arguments + "); }");
  };
  const BuiltProgram fine(printing(R"("%5d%% %zu %.2v2f %s\n", get_global_id(0), 3, v, v.x > 0 ? "a" : "b")"));
  CHECK(fine.compiled().text().find(R"("%5d%% %lu %.2v2hlf %s\012")") != std::string::npos);
  REQUIRE_ERROR(printing("text"), build_failed, "test.cl:2", "must be a string literal");
  REQUIRE_ERROR(printing(R"("%s", text)"), build_failed, "must be a string literal");
  REQUIRE_ERROR(printing(R"("%d %d", 1)"), build_failed, "no argument");
  REQUIRE_ERROR(printing(R"("%n", text)"), build_failed, "does not support");
  REQUIRE_ERROR(printing(R"("%*d", 9, 1)"), build_failed, "does not support");
  REQUIRE_ERROR(printing(R"("%v4hlf", v)"), build_failed, "does not fit");
  REQUIRE_ERROR(printing(R"("%d", v.x)"), build_failed, "does not fit");
}
