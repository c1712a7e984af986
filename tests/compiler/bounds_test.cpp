#include <climits>

#include "tests/compiler/running.hpp"

using namespace clpool;
using namespace clpool::test;

namespace {

/// One way of touching x, four ints from 10 to 13, or an array like it, at the index i. It may set r.
struct Access {
  std::string code;
  long inside;  ///< An index that is in bounds.
  int result;   ///< r then.
  std::string object = "x";
};

const std::vector<Access> accesses{
    {"r = x[i];", 3, 13},
    {"r = i[x];", 1, 11},
    {"r = *(x + i);", 2, 12},
    {"global int* p = x + 2; r = p[i - 2];", 0, 10},
    {"global int* p = x; p += i; r = *p++;", 3, 13},
    {"global int* p = x + 4; p -= 4 - i; r = *p;", 1, 11},
    {"r = get(x, i);", 2, 12},
    {"r = *skip(x, i);", 2, 12},
    {"r = *(global int*)((global char*)(x + i) + 0);", 3, 13},
    {"r = (i == 77 ? out : x)[i];", 1, 11},
    {"global int* both[2] = {out, x}; r = both[way > 0][i];", 1, 11},
    {"View v = {1, x}; r = through(&v, i);", 3, 13},
    {"r = ((global Pair*)x)[i].b;", 1, 13},
    {"r = ((global int2*)x)[i].y;", 1, 13},
    {"r = vload2(i, x).x;", 1, 12},
    {"r = as_uint(x[i]);", 0, 10},
    {"r = atomic_add(x + i, 0);", 2, 12},
    {"r = atomic_cmpxchg(&x[i], 1, 2);", 3, 13},
    {"r = x[i]++; x[i] -= 1;", 3, 13},
    {"x[i] = 12;", 2, 0},
    {"vstore2((int2)(12, 13), i, x);", 1, 0},
    {"((global int2*)x)[i].x = 12;", 1, 0},
    {"frexp(1500.0f, x + i);", 1, 0},
    {"async_work_group_copy(shared, x + i, 1, 0); wait_group_events(0, 0); r = shared[0];", 2, 12},
    {"shared[0] = 13; barrier(CLK_LOCAL_MEM_FENCE); async_work_group_copy(x + i, shared, 1, 0);", 3, 0},
    {"r = c[i];", 3, 13, "c"},
    {"r = table[i];", 2, 12, "table"},
    {"r = \"\\12\\13\\14\"[i];", 2, 12, "a string"},
    {"shared[i] = 5; r = shared[i];", 3, 5, "shared"},
    {"scratch[i] = 5; r = scratch[i];", 3, 5, "scratch"},
    {"int own[4] = {10, 11, 12, 13}; r = own[i];", 3, 13, "own"},
    {"int grid[2][2] = {{10, 11}, {12, 13}}; r = grid[0][i];", 3, 13, "grid"},
    {"int4 lanes = (int4)(10, 11, 12, 13); r = lanes[i];", 2, 12, "lanes"},
    {"Pair pair = {10, 11}; (&pair.a)[i] = 7; r = pair.b == 7;", 1, 1, "pair"},
};

std::string access_program() {
  std::string cases;
  for (std::size_t way = 0; way < accesses.size(); ++way)
    cases += fmt::format("case {}: {{ {} break; }}\n", way, accesses[way].code);
  return R"(
    typedef struct { int a, b; } Pair;
    typedef struct { char tag; global int* items; } View;
    constant int table[] = {10, 11, 12, 13};
    int get(global const int* p, long i) { return p[i]; }
    global int* skip(global int* p, long i) { return &p[i]; }
    int through(const View* view, long i) { return view->items[i]; }
    kernel void k(global int* x, global int* out, constant int* c, local int* scratch, int way, long i) {
      local int shared[4];
      int r = 0;
      switch (way) {)" +
         cases + "} out[0] = r; }";
}

}  // namespace

TEST_CASE("every way of reaching memory works inside the bounds, and does nothing outside them") {
  const BuiltProgram program(compile_text(access_program()));
  const Ints x{10, 11, 12, 13};
  for (int way = 0; way < static_cast<int>(accesses.size()); ++way) {
    const Access& access = accesses[way];
    for (const long i : {access.inside, 4L, -1L, 1L << 30, 1L << 32, 1L << 61, 1L << 62, LONG_MIN, LONG_MAX}) {
      INFO(access.code << " at " << i);
      const RunResult result = program.run("k", one_item, {x, Ints{-1}, x, x, way, i});
      CHECK(result.arguments[0].as<int>() == x);
      CHECK(result.arguments[1].as<int>()[0] == (i == access.inside ? access.result : 0));
      REQUIRE(result.fault.has_value() == (i != access.inside));
      if (result.fault) CHECK(program.compiled().objects(static_cast<int>(result.fault->object)) == access.object);
    }
  }
}

TEST_CASE("a fault names an item's first bad access") {
  const BuiltProgram program(compile_text(R"(
    kernel void k(global float* x, global long* y, long i, long j, int n) {
      float own[3] = {0};
      for (int k = 0; k < n; ++k) y[0] += x[k];
      y[i] = 1;
      global float* p = x + 1;
      own[j & 4] = p[j];
    })"));
  const auto fault = [&](long i, long j, int n, const Floats& x = Floats(8)) {
    return fault_of(program, program.run("k", one_item, {x, std::vector<long>(2), i, j, n}));
  };
  CHECK(fault(1, 0, 8) == "none");
  CHECK(fault(5, 0, 20) == "line 4 reads x[8] of 8");
  CHECK(fault(-3, 0, 0) == "line 5 writes y[-3] of 2");
  CHECK(fault(LONG_MAX, 0, 0) == "line 5 writes y[9223372036854775807] of 2");
  CHECK(fault(0, -8, 0) == "line 7 reads x[-7] of 8");
  CHECK(fault(0, 1L << 62, 0) == "line 7 reads x[4611686018427387904] of 8");
  CHECK(fault(0, 4, 0) == "line 7 writes own[4] of 3");
  CHECK(fault(0, 0, 1, {}) == "line 4 reads x[0] of 0");
}

TEST_CASE("a loop that gathers gives zeros outside, in the form for a CPU and in that for a GPU") {
  auto request = compile_request(R"(
    kernel void k(global const int* picks, global const int* x, global int* out, int n) {
      for (int i = 0; i < n; ++i) out[i] = x[picks[i]] + x[(long)picks[i]] + x[(uint)picks[i]] + (x == 0);
    })");
  request.mutable_device()->set_kind(GENERATE(wire::Device::CPU, wire::Device::GPU));
  const BuiltProgram program(compile_program(request));
  const Ints picks{1, 2, -1, INT_MIN, INT_MAX, 0};
  const RunResult some = program.run("k", one_item, {picks, Ints{10, 20}, Ints(7), 7});
  CHECK(some.arguments[2].as<int>() == Ints{60, 0, 0, 0, 0, 30, 30});
  CHECK(fault_of(program, some) == "line 3 reads x[2] of 2");
  const RunResult null = program.run("k", one_item, {picks, Ints{}, Ints(2), 2});
  CHECK(null.arguments[2].as<int>() == Ints{1, 1});
  CHECK(fault_of(program, null) == "line 3 reads x[1] of 0");
}

TEST_CASE("a counted loop that gathers stays checked before and after the part that fits") {
  auto request = compile_request(R"(
    kernel void k(global const int* x, global int* out, int first, int last) {
      int sum = 0, i;
      for (i = first; i < last; i++) { if (x[i] == 2) continue; sum += x[i] + 100; }
      out[0] = sum + 10000 * i;
      for (size_t j = 1; j < 4; ++j) { j += x[0] * 3; out[j] = x[j]; }
    })");
  request.mutable_device()->set_kind(GENERATE(wire::Device::CPU, wire::Device::GPU));
  const BuiltProgram program(compile_program(request));
  const auto outcome = [&](const Ints& x, int first, int last) {
    const RunResult result = program.run("k", one_item, {x, Ints(4), first, last});
    return fmt::format("{}, {}", result.arguments[1].as<int>()[0], fault_of(program, result));
  };
  CHECK(outcome({0, 1, 2, 3}, 1, 4) == "40204, none");
  CHECK(outcome({0, 1, 2, 3}, 3, 6) == "60303, line 4 reads x[4] of 4");
  CHECK(outcome({0, 1, 2, 3}, -2, 2) == "20401, line 4 reads x[-2] of 4");
  CHECK(outcome({1, 1, 1, 1}, 3, 0) == "30000, line 6 reads x[4] of 4");
}

TEST_CASE("each access is proved by itself, and the others keep their checks") {
  const auto compiled = compile_text(R"(
    kernel void k(global int* x, global int* y) {
      local int tile[4];
      tile[get_local_id(0)] = 1;
      y[1] = 7;
      x[x[0]] = tile[0]; })");
  const auto arguments = [](std::uint64_t y_bytes) {
    return std::array{BoundArgument{.buffer = 1, .length = 4}, BoundArgument{.buffer = 2, .length = y_bytes}};
  };
  wire::Kernel trusted = compiled.kernels(0);
  trusted.set_always_checked(false);
  const auto why = [&](std::uint64_t group, std::uint64_t y_bytes) {
    return why_checked(trusted, line_of(group, group), {{}, {group, 1, 1}}, arguments(y_bytes));
  };
  CHECK(why(4, 8) == "not proved in bounds: x at line 6");
  CHECK(why(5, 4) == "not proved in bounds: an index at line 4, y at line 5, x at line 6");
  const Proof most = prove_bounds(compiled.kernels(0), one_item, arguments(8));
  const Proof fewer = prove_bounds(compiled.kernels(0), one_item, arguments(4));
  CHECK(most.implies(fewer));
  CHECK_FALSE(fewer.implies(most));
  const BuiltProgram roomy(compiled, option_for(most));
  CHECK(fault_of(roomy, roomy.run("k", one_item, {Ints{3}, Ints(2)})) == "line 6 writes x[3] of 1");
  // That the check is gone shows in the guard bytes.
  CHECK_THROWS_WITH(roomy.run("k", one_item, {Ints{0}, Ints(1)}), "k wrote outside argument 1");
  const BuiltProgram tight(compiled, option_for(fewer));
  CHECK(fault_of(tight, tight.run("k", one_item, {Ints{0}, Ints(1)})) == "line 5 writes y[1] of 1");
}

TEST_CASE("a partial proof holds where a pointer strays and returns, or lies beside an array") {
  const auto compiled = compile_text(R"(
    kernel void far(global int* x, long a) { global int* p = x + a; p[1 - a] = 5; x[x[0]] = 6; }
    struct pair { long words[1]; global int* p; };
    kernel void forged(global int* x, int i) { struct pair s = {{0}, x}; long* w = s.words; w[i] = 64; s.p[0] = 8; })");
  const auto run = [&](int kernel, const Bytes& value) {
    const std::array arguments{BoundArgument{.buffer = 1, .length = 8}, BoundArgument{.value = value.bytes}};
    const BuiltProgram program(compiled, option_for(prove_bounds(compiled.kernels(kernel), one_item, arguments)));
    return program.run(compiled.kernels(kernel).name(), one_item, {Ints(2), value});
  };
  const RunResult far = run(0, std::int64_t{1} << 58);
  CHECK(far.arguments[0].as<int>() == Ints{6, far.fault ? 0 : 5});
  const RunResult forged = run(1, 1);
  CHECK(forged.fault);
  CHECK(forged.arguments[0].as<int>() == Ints{8, 0});
}

TEST_CASE("a counter that can overflow is not proved, even where its indices fit") {
  const auto compiled = compile_text(R"(
    kernel void k(global int* x, int first, int last, int step) {
      for (int i = first; i <= last; ++i) x[i & 1] = 1;
      int j = first;
      while (j < last) { x[j & 1] = 1; j += step; }
    })");
  const auto proof = [&](int last, int step) {
    const std::array<Bytes, 3> values{0, last, step};
    const std::array<BoundArgument, 4> arguments{
        {{.buffer = 1, .length = 8}, {values[0].bytes}, {values[1].bytes}, {values[2].bytes}}};
    return prove_bounds(compiled.kernels(0), line_of(1, 1), arguments);
  };
  CHECK(proof(INT_MAX - 1, 1).all);
  CHECK(proof(1000, 77).all);
  CHECK_FALSE(proof(INT_MAX, 1).all);
  CHECK_FALSE(proof(INT_MAX - 1, 77).all);
}

TEST_CASE("a vector that is partly outside is outside, and one that is only misaligned is not") {
  const BuiltProgram program(compile_text(R"(
    typedef struct __attribute__((packed)) { char tag; int value; } Packed;
    kernel void k(global int* x, global int* out, int way, int i) {
      if (way == 0) out[0] = (*(global int4*)(x + i)).x;
      if (way == 1) out[0] = vload4(0, x + i).x;
      if (way == 2) out[0] = vload3(i, x).z;
      if (way == 3) out[0] = *(global int*)((global char*)x + i);
      if (way == 4) out[0] = ((global Packed*)((global char*)x + i))->value;
      if (way == 5) out[0] = 1 + vloada_half4(0, (global half*)x + i).y;
      if (way == 6) { global int* none = 0; out[0] = 1 + none[i]; }
    })"));
  const auto outcome = [&](int way, int i) {
    const RunResult result = program.run("k", one_item, {Ints{1, 2, 3, 4, 5, 6}, Ints{-1}, way, i});
    return fmt::format("{}{}", result.arguments[1].as<int>()[0], result.fault ? " fault" : "");
  };
  CHECK(outcome(0, 0) == "1");
  CHECK(outcome(0, 1) == "2");
  CHECK(outcome(0, 4) == "0 fault");
  CHECK(outcome(1, 2) == "3");
  CHECK(outcome(1, 3) == "0 fault");
  CHECK(outcome(2, 1) == "6");
  CHECK(outcome(2, 2) == "0 fault");
  CHECK(outcome(3, 4) == "2");
  CHECK(outcome(3, 2) == "131072");
  CHECK(outcome(3, 21) == "0 fault");
  CHECK(outcome(4, 3) == "2");
  CHECK(outcome(4, 20) == "0 fault");
  CHECK(outcome(5, 4) == "1");
  CHECK(outcome(5, 2) == "1 fault");
  CHECK(outcome(6, 0) == "1 fault");
}

TEST_CASE("a member beside a pointer cannot be indexed into it") {
  const BuiltProgram program(compile_text(R"(
    typedef struct { long words[2]; global int* p; } Holder;
    kernel void k(global int* x, int i) {
      Holder h = {{0, 0}, x};
      h.words[i] = 1000;
      h.p[0] = h.words[1];
      h.p[20] = 1;
    })"));
  CHECK(program.run("k", one_item, {Ints{5}, 1}).arguments[0].as<int>() == Ints{1000});
  for (int i = 2; i < 6; ++i) CHECK(program.run("k", one_item, {Ints{5}, i}).arguments[0].as<int>() == Ints{0});
}

TEST_CASE("a pointer that outlives its function still reaches its own variable, and no other") {
  if (compile_request("").device().name().starts_with("llvmpipe")) return;  // Mesa 22 crashes on it.
  const BuiltProgram program(compile_text(R"(
    typedef struct { int* table; int n; } Context;
    void add(int* sum, Context* c) { *sum += c->table[c->n]; }
    int total(Context* c) { int sum = 1; add(&sum, c); return sum; }
    int* returned(int start) { return &start; }
    void stored(int** out) { int own[2] = {20, 30}; *out = own; }
    int* literal(int n) { return (private int[]){n, n + 1}; }
    int other(int n) { int wide[8] = {7, 7, 7, 7, 7, 7, 7, 7}; wide[n] = 8; return wide[n ^ 1]; }
    void work(global int* x, int n) {
      const int i = get_local_id(0);
      int table[2] = {100, 200 + i}, *first = returned(i), *second, *third = literal(i);
      Context c = {table, 1};
      stored(&second);
      second[n] += other(n);
      x[i] = total(&c) + *first + second[1] + third[1];
    }
    kernel void k(global int* x, int n) { work(x, n); }
    kernel void grouped(global int* x, int n) {
      int* mine = returned(1000 * get_local_id(0));
      barrier(CLK_LOCAL_MEM_FENCE);
      const int seen = *mine;
      work(x, n);
      x[get_local_id(0)] += seen;
    })"));
  CHECK(program.run("k", line_of(2, 2), {Ints(2), 1}).arguments[0].as<int>() == Ints{239, 242});
  CHECK(program.run("grouped", line_of(2, 2), {Ints(2), 1}).arguments[0].as<int>() == Ints{239, 1242});
  const auto outside = program.run("k", line_of(2, 2), {Ints(2), 2});
  CHECK(outside.fault);
  CHECK(outside.arguments[0].as<int>() == Ints{232, 235});
}

TEST_CASE("an address that is left in a callee's variable still reaches its own, and like pointers can be cast") {
  if (compile_request("").device().name().starts_with("llvmpipe")) return;  // Mesa 22 crashes on it.
  const BuiltProgram program(compile_text(R"(
    int** cell(int n) { int* slots[4]; return slots + n; }
    void leave(int n) { int mine[256]; mine[n] = 11; *cell(n) = mine; }
    int other(int n) { int wide[256]; for (int i = 0; i < 256; ++i) wide[i] = i * n + 500; return wide[n]; }
    typedef struct { global int* p; } Ints;
    typedef struct { global uint* p; } Uints;
    kernel void k(global int* x, int n) {
      int** kept = cell(n);
      leave(n);
      x[1] = other(n);
      Ints out = {x};
      *((Uints*)&out)->p = (*kept)[n];
    })"));
  CHECK(program.run("k", one_item, {Ints(2), 1}).arguments[0].as<int>() == Ints{11, 501});
  CHECK_THAT(program.compiled().text(), Catch::Contains("state.saved[1] ="));
}

TEST_CASE("what cannot be made safe is refused by line, with the kernels that it affects") {
  const auto refusal = [](const std::string& helper, const std::string& code) {
    return compile_text(fmt::format(
        "kernel void fine() {{}}\n{} void inner(global int* x) {{ {} }}\nkernel void k(global int* x) {{ inner(x); }}",
        helper, code));
  };
  for (const auto& [helper, code, why] : std::vector<std::array<const char*, 3>>{
           {"", "*(global int*)(ulong)x[0] = 1;", "made from an integer"},
           {"", "**(global int* global*)x = 1;", "pointer in global memory"},
           {"", "global int* p = x; *(ulong*)&p = 8;", "holds a pointer"},
           {"", "ulong forged[4]; **(global int**)forged = 1;", "holds a pointer"},
           {"", "ulong forged[5], *q = forged; ***(global int***)&q = 1;", "holds a pointer"},
           {"", "global int** q = &x; **(ulong**)&q = 8;", "holds a pointer"},
           {"struct A { ulong* p; }; struct B { global int** p; };", "struct A a; **((struct B*)&a)->p = 1;",
            "holds a pointer"},
           {"struct Opaque;", "ulong forged[5]; (struct Opaque*)forged;", "holds a pointer"},
           {"union U { ulong n; global int* p; };", "union U u; u.n = 8; *u.p = 1;", "cannot be made safe"},
           {"", "inner(x);", "recursively"},
           {"", "__asm__(\"nop\");", "assembly"},
           {"int elsewhere(int);", "elsewhere(1);", "not defined"},
           {"", "__builtin_trap();", "cannot be checked"}}) {
    INFO(code);
    REQUIRE_ERROR(refusal(helper, code), build_failed, "test.cl:2: error", why, "kernel \"k\" is refused");
  }
  REQUIRE_ERROR(refusal("", "inner(x);"), build_failed, "--unchecked k`");
  REQUIRE_ERROR(refusal("", "int big[1 << 20]; big[*x] = 1;"), build_failed, "test.cl:2", "512 KiB");
#ifndef CLPOOL_SANITIZED
  REQUIRE_ERROR(refusal("", "int huge[] = {[1000000000] = 1};"), build_failed, "2 GiB of memory");
#endif
  CHECK(compile_text("void unused() { unused(); } kernel void k() {}").kernels_size() == 1);
}

TEST_CASE("an unchecked kernel keeps its windows and grid, and its neighbours their checks") {
  auto request = compile_request(R"(
    typedef struct { global int* p; } Box;
    void put(Box box, int i) { box.p[i] = get_global_id(0); }
    kernel void loose(global int* x) { Box box = {(global int*)((ulong)x + 4)}; global int** p = &box.p; put(box, *p - x - 1); }
    kernel void tight(global int* x) { Box box = {x}; put(box, 2); })");
  request.add_unchecked("loose");
  const BuiltProgram program(compile_program(request));
  CHECK(program.compiled().kernels(0).unchecked());
  CHECK(program.run("loose", {.offset = {9, 0, 0}}, {Ints{1, 2}}).arguments[0].as<int>() == Ints{1, 9});
  CHECK(fault_of(program, program.run("tight", one_item, {Ints{1, 2}})) == "line 3 writes x[2] of 2");
}

TEST_CASE("after a barrier that a group may skip, each item has its own checks and branches") {
  const std::vector<std::string> bodies{
      "if (n > 0) { barrier(1); x[i] = 1; }",
      "if (n <= 0) return; barrier(1); x[i] = 1;",
      "if (n <= 0) return; barrier(1); if (i > 5) return; if (i == 4) { x[i] = 2; return; } x[i] = 1;",
      "if (n <= 0) return; barrier(1); if (n == 7) return; barrier(1); if (i < 6) x[i] = 1;",
      "for (int k = 0; k < n; ++k) if (k != 9) { barrier(1); if (i < 3) x[i] = 1; else if (i < 5) x[i] = 3; }",
      "for (int k = 0; k < n; ++k) { if (k == n - 1) break; barrier(1); x[i] = 1; }",
      "for (int k = 0; k < n; ++k) { if (k == n - 1) continue; barrier(1); x[i] = 1; }",
      "switch (n) { case 2: barrier(1); x[i] = 1; break; case 3: x[0] = 2; }",
      "if (n > 5) { barrier(1); x[0] = 2; } else { barrier(1); x[i] = 1; }",
      "switch (n) { case 2: barrier(1); x[i] = 1; case 3: x[0] = 1; }",
      "if (n <= 0) goto end; barrier(1); x[i] = 1; end: x[0] = 1;",
      "if (wait_and_put(x, i, n) == 0) x[0] = 2;",
  };
  std::string text =
      "int wait_and_put(global int* x, int i, int n) { if (n <= 0) return 0; barrier(1); x[i] = 1; return 1; }";
  for (std::size_t k = 0; k < bodies.size(); ++k)
    text += fmt::format("\nkernel void k{}(global int* x, int n) {{ int i = get_global_id(0); {} }}", k, bodies[k]);
  const BuiltProgram program(compile_text(text));
  for (std::size_t k = 0; k < bodies.size(); ++k) {
    INFO(bodies[k]);
    const auto result = program.run(fmt::format("k{}", k), line_of(8, 8), {Ints(3), 2});
    CHECK(result.arguments[0].as<int>() == Ints{1, 1, 1});
    CHECK(result.fault.has_value());
  }
}

TEST_CASE("a loop whose barriers lie under conditions computes what its source says") {
  const BuiltProgram program(compile_text(R"(
    #define STEP(at, add) y[i] += x[at], y[i] = y[i] * 3 + add
    kernel void k(global uint* x, global uint* y, int n, int m) {
      int i = get_global_id(0);
      for (int k = 0; k < n; k++) {
        if (n == 2) {
          barrier(1); STEP(i * 2 + 2, 4);
          barrier(1); STEP(i * 2 + 2, 4);
          barrier(1); if (i & 4) STEP(i * 3 + 2, 7); else if (i & 1) STEP(i, 3); else STEP(i * 3 + 1, 5);
        }
        if (n > 0) {
          barrier(1); if (i < m) { if (i & 1) STEP(i + 2, 2); else STEP(i * 3 + 2, 8); }
        }
        if (k == 1) break;
      }
    })"));
  CHECK(program.run("k", line_of(8, 8), {Ints{1, 2, 3, 4, 5}, Ints(8), 2, 3}).arguments[1].as<int>() ==
        Ints{42476, 59450, 13694, 1764, 1540, 1540, 1540, 1540});
}

TEST_CASE("on a CPU, an item that returns before a barrier does not go on, even where a proof rests on that") {
  const auto request = compile_request(R"(
    kernel void k(global int* x) {
      int own[2] = {5, 5};
      local int shared[2];
      const uint l = get_local_id(0);
      if (l >= 2) return;
      barrier(CLK_LOCAL_MEM_FENCE);
      shared[l] = 7;
      own[l] += 1;
      x[l] = shared[l] + own[l];
    })");
  if (request.device().kind() != wire::Device::CPU) return;
  for (const char* variant : {"", option_proved}) {
    const RunResult result = BuiltProgram(compile_program(request), variant).run("k", line_of(6, 6), {Ints(6)});
    CHECK(result.arguments[0].as<int>() == Ints{13, 13, 0, 0, 0, 0});
    CHECK(!result.fault);
  }
}

TEST_CASE("a hint to the compiler runs the arguments that the analysis runs") {
  const BuiltProgram program(compile_text(
      "kernel void k(global int* x) { __builtin_expect(1, x[0] = 1); __builtin_assume(x[1] = 1); }", {"-w"}));
  CHECK(program.run("k", one_item, {Ints(2)}).arguments[0].as<int>() == Ints{1, 0});
}
