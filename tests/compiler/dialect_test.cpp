#include <cstring>
#include <numeric>

#include "tests/compiler/running.hpp"

using namespace clpool;
using namespace clpool::test;

TEST_CASE("misaligned loads and stores work, in the form for a CPU and in that for a GPU") {
  auto request = compile_request(R"(
    typedef struct { short a; int b; } Pair;
    kernel void k(global uchar* x, global uchar* y, int at) {
      *(global uint4*)(y + at) = *(global uint4*)(x + at + 1);
      ((global ushort4*)(y + at + 16))->y = (*(global ushort4*)(x + at + 17)).y;
      ((global Pair*)(y + at + 24))->b = ((global Pair*)(x + at + 25))->b;
      *(global long*)(y + at + 32) += *(global long*)(x + at + 33);
    })");
  request.mutable_device()->set_kind(GENERATE(wire::Device::CPU, wire::Device::GPU));
  // Oclgrind itself turns a store to one lane into an aligned store, and then reports that.
  if (request.device().kind() == wire::Device::GPU && request.device().name().starts_with("Oclgrind")) return;
  const BuiltProgram program(compile_program(request));
  std::vector<char> x(64);
  std::iota(x.begin(), x.end(), 1);
  for (int at = 0; at < 17; ++at) {
    std::vector<char> expected(64);
    for (const auto& [start, bytes] : {std::pair(0, 16), {18, 2}, {28, 12}})
      std::memcpy(&expected[at + start], &x[at + start + 1], bytes);
    const RunResult result = program.run("k", one_item, {x, std::vector<char>(64), at});
    CHECK(result.arguments[1].as<char>() == expected);
    CHECK(!result.fault);
  }
  CHECK(program.run("k", one_item, {x, x, 24}).fault);
}

TEST_CASE("a misaligned load outside buffers is right, or else a fault") {
  const BuiltProgram program(compile_text(R"(
    kernel void k(global int* x, int at) { int own[2] = {x[0], x[1]}; x[0] = *(int*)((char*)own + at); })"));
  const RunResult result = program.run("k", one_item, {Ints{0x04030201, 5}, 1});
  CHECK(result.fault.has_value() == compile_request("").device().name().starts_with("llvmpipe"));
  CHECK(result.arguments[0].as<int>()[0] == (result.fault ? 0 : 0x05040302));
}

TEST_CASE("a misaligned atomic is a fault") {
  const BuiltProgram program(
      compile_text("kernel void k(global char* x, int at) { atomic_inc((global int*)(x + at)); }"));
  const RunResult result = program.run("k", one_item, {Ints(2), 2});
  CHECK((result.fault && result.arguments[0].as<int>() == Ints(2)));
}

TEST_CASE("OpenCL C 3.0's atomics work, and keep their bounds") {
  const auto compiled = compile_text(R"(
    #define RELAXED memory_order_relaxed, memory_scope_work_group
    kernel void k(global atomic_int* x, global atomic_float* total, int far) {
      local atomic_uint seen;
      const int i = get_global_id(0);
      if (i == 0) atomic_init(&seen, 256);
      work_group_barrier(CLK_LOCAL_MEM_FENCE);
      atomic_fetch_or_explicit(&seen, 1 << i, RELAXED);
      atomic_fetch_add_explicit(x, i, RELAXED);
      atomic_fetch_min_explicit(x + 1, -i, memory_order_relaxed);
      atomic_fetch_add_explicit(x + 2, atomic_exchange_explicit(x + 3, 1, RELAXED), RELAXED);
      float old = atomic_load_explicit(total, RELAXED);
      while (!atomic_compare_exchange_weak_explicit(total, &old, old + 0.5f, memory_order_relaxed, RELAXED)) {}
      atomic_work_item_fence(CLK_LOCAL_MEM_FENCE, memory_order_acq_rel, memory_scope_work_group);
      work_group_barrier(CLK_LOCAL_MEM_FENCE);
      atomic_store_explicit(x + far, atomic_load_explicit(&seen, RELAXED), RELAXED);
    })",
                                     {"-cl-std=CL3.0"});
  const BuiltProgram program(compiled);
  const RunResult result = program.run("k", line_of(8, 8), {Ints(5), Floats(1), 4});
  CHECK(result.arguments[0].as<int>() == Ints{28, -7, 7, 1, 511});
  CHECK(result.arguments[1].as<float>() == Floats{4});
  CHECK(program.run("k", line_of(8, 8), {Ints(5), Floats(1), 5}).fault);
  REQUIRE_ERROR(compile_text("kernel void k(global atomic_int* x) { atomic_load_explicit(x, memory_order_acquire); }",
                             {"-cl-std=CL3.0"}),
                build_failed, "test.cl:1", "memory_order_relaxed");
}

TEST_CASE("OpenCL C 3.0's optional features refuse only their own kernels") {
  const BuiltProgram program(compile_program(compile_request(R"(
    int add(global atomic_int* a, memory_order order) { return atomic_fetch_add_explicit(a, 1, order); }
    kernel void ordered(global atomic_int* a) { atomic_fetch_add(a, 1); }
    kernel void chosen(global atomic_int* a) { add(a, memory_order_relaxed); }
    kernel void both(read_write image2d_t image) {}
    kernel void k(global int* x, ulong bits) { x[0] = __builtin_popcountll(bits), x[1] = __builtin_ctzll(bits); })",
                                                             {"-cl-std=CL3.0"}),
                                             false));
  const auto& kernels = program.compiled().kernels();
  CHECK_THAT(kernels[0].obstacle(), Catch::Contains("memory_order_relaxed"));
  CHECK_THAT(kernels[1].obstacle(), Catch::Contains("memory_order_relaxed"));
  CHECK_THAT(kernels[2].obstacle(), Catch::Contains("read_write"));
  CHECK(program.run("k", one_item, {Ints(2), std::uint64_t{7} << 40U}).arguments[0].as<int>() == Ints{3, 40});
}

TEST_CASE("every version of OpenCL C compiles") {
  for (const std::string version : {"1.0", "1.1", "1.2", "2.0", "3.0"}) {
    CAPTURE(version);
    const auto program = compile_text("kernel void k(global int* x) { *x = 1; }", {"-cl-std=CL" + version, "-Werror"});
    CHECK(program.kernels_size() == 1);
  }
}

TEST_CASE("a struct of no size can be declared, passed and copied, and has no bytes to reach") {
  const BuiltProgram program(compile_text(R"(
    typedef struct {} Empty;
    typedef struct { int before; Empty middle; int after; } Outer;
    Empty same(Empty value, Empty* copy) { return *copy = value; }
    kernel void k(global int* x, int n) {
      Empty one = {}, many[3];
      Outer outer = {1, {}, 2};
      outer.middle = same(one, &many[n]);
      ((global Empty*)x)[n] = outer.middle;
      x[1] = outer.before + 10 * outer.after + 100 * sizeof(Outer);
      if (n > 2) *(int*)&one = 5;
    })"));
  const auto inside = program.run("k", one_item, {Ints{-1, -1}, 2});
  CHECK(inside.arguments[0].as<int>() == Ints{-1, 821});
  CHECK_FALSE(inside.fault);
  CHECK(program.run("k", one_item, {Ints{-1, -1}, 3}).fault);
}

TEST_CASE("a kernel that is refused leaves the rest of its program") {
  const BuiltProgram program(compile_program(compile_request(R"(
    constant sampler_t nearest = CLK_FILTER_NEAREST;
    int seven(sampler_t unused) { const sampler_t other = CLK_FILTER_LINEAR; return 7; }
    int endless(int n) { return n ? endless(n - 1) + seven(nearest) : 0; }
    kernel void picture(read_only image2d_t p, global float4* x) { *x = read_imagef(p, nearest, (int2)(0)); }
    kernel void deep(global int* x) { *x = endless(*x); __builtin_trap(); }
    kernel void k(global int* x) { *x = seven(nearest); })"),
                                             false));
  const auto& kernels = program.compiled().kernels();
  CHECK_THAT(kernels[0].obstacle(), Catch::Contains("lacks") && Catch::Contains("images"));
  CHECK_THAT(kernels[1].obstacle(), Catch::Contains("test.cl:4") && Catch::Contains("recursively"));
  CHECK(program.run("k", one_item, {Ints(1)}).arguments[0].as<int>() == Ints{7});
}

TEST_CASE("the shortened ?: may have a barrier on either side, and an index from it is proved") {
  const BuiltProgram program(compile_text(R"(
    int total(local int* sum, int part) { atomic_add(sum, part); barrier(CLK_LOCAL_MEM_FENCE); return *sum; }
    kernel void k(global int* x, int n) { local int a, b; x[get_local_id(0)] = total(&a, n) ?: total(&b, 3); }
    kernel void index(global int* x, int n) { x[n ?: 2] = 1; })"));
  CHECK(program.run("k", line_of(2, 2), {Ints(2), 5}).arguments[0].as<int>() == Ints{10, 10});
  CHECK(program.run("k", line_of(2, 2), {Ints(2), 0}).arguments[0].as<int>() == Ints{6, 6});
  const auto proof = [&](const Bytes& n) {
    return prove_bounds(program.compiled().kernels(1), one_item,
                        std::array<BoundArgument, 2>{{{.buffer = 1, .length = 8}, {n.bytes}}});
  };
  CHECK(proof(1).all);
  CHECK_FALSE(proof(0).all);
}

TEST_CASE("inline PTX is taken if it only computes on registers") {
  const auto request_for = [](const std::string& code) {
    return compile_request("kernel void k(global uint* x, uint a, uint b, int at) { " + code + " }");
  };
  const auto for_nvidia = [&](const std::string& code) {
    auto request = request_for(code);
    request.mutable_device()->set_vendor("NVIDIA Corporation");
    return compile_program(request);
  };
  for (const auto& [instructions, why] :
       std::vector<std::pair<std::string, std::string>>{{"ld.global.u32 %0, [%1];", "\"ld.global.u32\""},
                                                        {"mov.b32 %0, 1; st.global.u32 [%1], %0;", "\"st.global.u32\""},
                                                        {"mov.b32 %0, [%1];", "is no operand"},
                                                        {"mov.b32 %1, 0;", "writes %1"},
                                                        {"mov.b64 {%0, %1}, 0;", "writes %1"},
                                                        {"mov.b32 %%r1, 0;", "is no operand"},
                                                        {"mov.b32 %0, shared0;", "is no operand"},
                                                        {"{ .reg .b32 t; } mov.b32 %0, t;", "is no operand"},
                                                        {"}", "has \"}"},
                                                        {"{", "left open"},
                                                        {".shared .b32 t;", "\".shared\""},
                                                        {"again: bra again;", "\"again\""}}) {
    INFO(instructions);
    REQUIRE_ERROR(for_nvidia("__asm__(\"" + instructions + "\" : \"=r\"(x[0]) : \"r\"(a));"), build_failed, why);
  }
  REQUIRE_ERROR(for_nvidia(R"(__asm__("mov.b64 %0, 8;" : "=l"(x));)"), build_failed, "must be a number");

  const std::string code = R"(
    __asm__ volatile("add.cc.u32 %0, %2, %3; addc.u32 %1, 0, 0;" : "=r"(x[0]), "=r"(x[1]) : "r"(a), "r"(b));
    __asm__("{ .reg .pred p; .reg .u32 t, u;\n setp.gt.u32 p, %1, %2; // larger\n @p mov.u32 t, -1;"
            " lop3.b32 %0, t, u, %0, %3; }" : "+r"(x[2]) : "r"(a), "r"(b), "n"(0x90 + 6));
    ulong wide; __asm__("mov.b64 %0, {%1, %2};" : "=l"(wide) : "r"(a), "r"(b)); b = wide >> 32;
    __asm__("prmt.b32 %0, %1, 0, 0x0123;" : "=r"(x[at]) : "r"(b));)";
  const auto compiled = for_nvidia(code);
  if (!request_for("").device().vendor().starts_with("NVIDIA")) return;
  const BuiltProgram program(compiled);
  CHECK(program.run("k", one_item, {Ints{0, 0, 5, 0}, -1, 2, 3}).arguments[0].as<int>() == Ints{1, 1, ~5, 0x02000000});
  CHECK(program.run("k", one_item, {Ints(4), -1, 2, 4}).fault);
}
