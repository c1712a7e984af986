#include <numeric>

#include "tests/compiler/running.hpp"

using namespace clpool;
using namespace clpool::test;

TEST_CASE("a float variable keeps its value across a barrier") {
  const BuiltProgram program(compile_text(R"(
    kernel void k(global float* change, float a) {
      local float before[64];
      const int id = get_global_id(0), own = get_local_id(0);
      const float v = id / a + sin(id * a);
      before[own] = v;
      barrier(CLK_LOCAL_MEM_FENCE);
      change[id] = v - before[own];
    })",
                                          {"-cl-fast-relaxed-math"}),
                             option_proved);
  const auto result = program.run("k", line_of(1024, 64), {Floats(1024, -1), 0.0013F});
  CHECK(result.arguments[0].as<float>() == Floats(1024, 0));
}

TEST_CASE("printf evaluates an argument once, though a later one comes to a barrier") {
  const std::string waiting = "int waiting(int v) { barrier(CLK_LOCAL_MEM_FENCE); return v; }\n";
  const BuiltProgram program(compile_text(waiting + R"(
    kernel void k(global float* x) {
      float counted = 0;
      printf("%.0f %d\n", counted++, waiting(1));
      x[0] = counted;
    })"));
  CHECK(program.run("k", one_item, {Floats{0}}).arguments[0].as<float>() == Floats{1});

  auto request = compile_request(waiting + R"(kernel void k(int n) { printf("%s %d", n++ ? "a" : "b", waiting(n)); })");
  request.mutable_device()->set_group_form(wire::Device::ITEM_LOOPS);
  CHECK_THROWS_WITH(compile_program(request), Catch::Contains("move the barrier before it"));
}

TEST_CASE("each item can ask for the ids of another dimension") {
  const BuiltProgram program(compile_text(R"(
    kernel void k(global int* out, local int* shared) {
      int ids = get_global_id(0) + 10 * get_global_id(1) + 100 * get_global_id(2);
      int own = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
      size_t group = get_group_id(own % 3), size = get_local_size(own % 4);
      barrier(CLK_LOCAL_MEM_FENCE);
      shared[own] = ids;
      barrier(CLK_LOCAL_MEM_FENCE);
      out[get_global_id(0)] = shared[(own + 1) % get_local_size(0)] + group + size;
    })"));
  const auto result = program.run("k", line_of(8, 4), {Ints(8), Ints(4)});
  CHECK(result.arguments[0].as<int>() == Ints{5, 3, 4, 1, 10, 7, 8, 6});
}

TEST_CASE("a large struct that is only copied does not overflow the stack of a large group") {
  constexpr std::size_t words = 30000;
  const auto request = compile_request(R"(
    typedef struct { int a[WORDS]; } Big;
    kernel void k(global Big* out, global Big* in) {
      const int id = get_global_id(0);
      if (id < 2) out[id] = id == 1 ? in[id] : in[in[0].a[id] & 1];
    })",
                                       {fmt::format("-DWORDS={}", words)});
  // Only these devices keep private memory on a stack, and Mesa takes minutes to compile such a copy.
  if (request.device().group_form() != wire::Device::ITEM_LOOPS) return;
  Ints in(2 * words);
  std::iota(in.begin(), in.end(), 0);
  const std::uint64_t items = request.device().max_group_items();
  const BuiltProgram program(compile_program(request));
  CHECK(program.run("k", line_of(items, items), {Ints(in.size()), in}).arguments[0].as<int>() == in);
}

TEST_CASE("llvmpipe takes a packed struct with a misaligned member only in a buffer") {
  const auto runs = [](const std::string& device, const std::string& code) {
    auto request = compile_request(R"(
      typedef struct __attribute__((packed)) { char tag; long value; } Skewed;
      typedef struct __attribute__((packed)) { int value; char tag; } Short;
      typedef struct __attribute__((packed)) { int a, b; } Even;
      typedef struct { Skewed inner[2]; } Outer;
      kernel void k(global Skewed* in, local char* bytes, global long* out) {)" +
                                   code + "}");
    request.mutable_device()->set_name(device);
    return compile_program(request).kernels(0).obstacle().empty();
  };
  for (const char* code : {"Skewed s = in[0]; out[0] = s.value;", "out[0] = ((local Skewed*)bytes)->value;",
                           "Short s[2] = {0}; out[0] = s[1].value;", "local Outer o; out[0] = o.inner[1].tag;"}) {
    INFO(code);
    CHECK_FALSE(runs("llvmpipe", code));
    CHECK(runs("another", code));
  }
  CHECK(runs("llvmpipe", "Even e = {1, 2}; out[0] = in[1].value + in->tag + e.b;"));
}
