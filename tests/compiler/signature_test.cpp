#include <clpool/error.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/kernel_rig.hpp"

using namespace clpool;
using namespace clpool::test;

TEST_CASE("a signature has each parameter's space, type and layout") {
  const auto program = compile_text(R"(
    typedef struct { char tag; float3 at; short grid[2][3]; } Body;
    __attribute__((reqd_work_group_size(8, 2, 1)))
    kernel void k(global const Body* restrict bodies, constant half* table, local volatile uint* counts, ulong2 seed) {
      local float tile[4][5];
    })");
  const wire::Kernel& kernel = program.kernels(0);
  const wire::Parameter& bodies = kernel.parameters(0);
  CHECK((bodies.space() == wire::Parameter::GLOBAL && bodies.is_const() && bodies.is_restrict()));
  CHECK(bodies.type().name() == "Body");
  CHECK(bodies.type().size() == 48);
  CHECK(bodies.type().alignment() == 16);
  CHECK(bodies.type().fields(1).offset() == 16);
  CHECK(bodies.type().fields(1).type().lanes() == 3);
  CHECK(bodies.type().fields(2).offset() == 32);
  CHECK(bodies.type().fields(2).extents(1) == 3);
  CHECK(kernel.parameters(1).space() == wire::Parameter::CONSTANT);
  CHECK(kernel.parameters(1).type().scalar() == wire::F16);
  CHECK((kernel.parameters(2).space() == wire::Parameter::LOCAL && kernel.parameters(2).is_volatile()));
  CHECK(kernel.parameters(3).type().name() == "ulong2");
  CHECK(kernel.attributes() == "reqd_work_group_size(8,2,1)");
  CHECK(kernel.local_memory() == 80);
  CHECK((kernel.needs_whole_groups() && !kernel.needs_fp16() && !kernel.may_loop()));
}

TEST_CASE("a kernel's needs include those of the functions that it calls, and no others") {
  auto request = compile_request(R"(
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    float spin(float x) { while (x > 1) x *= 0.5; return x + get_group_id(0); }
    kernel void plain(global float* x) { printf("%f", x[0]); }
    kernel void calls(global float* x) { x[0] = spin(x[0]); }
    kernel void halves(global half* x) { x[0] += x[1]; })");
  request.mutable_device()->set_fp64(false);
  request.mutable_device()->set_fp16(false);
  const auto program = compile_program(request);
  const auto &plain = program.kernels(0), &calls = program.kernels(1);
  CHECK((plain.prints() && !plain.needs_fp64() && !plain.may_loop() && !plain.sees_groups()));
  CHECK((!calls.prints() && calls.needs_fp64() && calls.may_loop() && calls.sees_groups()));
  CHECK(!calls.needs_whole_groups());
  CHECK(program.kernels(2).needs_fp16());
}

TEST_CASE("includes follow the bundle's graph, and messages keep their names and lines") {
  auto request = compile_request("#include <lib/a.h>\n # include /* too */ \"b.h\"\nkernel void k(A a, B b, C c) {}",
                                 {"-DNEXT=<b.h>"});
  const auto include = [&](int from, const std::string& spelling, const std::string& text) {
    auto& edge = *request.mutable_source()->mutable_files(from)->add_includes();
    edge.set_spelling(spelling);
    edge.set_file(request.source().files_size());
    request.mutable_source()->add_files()->set_text(text);
  };
  include(0, "lib/a.h", "#include NEXT\ntypedef char A;");
  include(1, "b.h", "typedef short C;");
  include(0, "b.h", "#pragma once\n#include \"b.h\"\ntypedef long B; void once() {}");
  auto& cycle = *request.mutable_source()->mutable_files(3)->add_includes();
  cycle.set_spelling("b.h");
  cycle.set_file(3);
  const auto program = compile_program(request);
  CHECK(program.kernels(0).parameters(1).type().name() == "long");
  CHECK(program.kernels(0).parameters(2).type().name() == "short");

  request.mutable_source()->mutable_files(1)->mutable_text()->append("\nint oops(");
  request.mutable_source()->mutable_files(1)->mutable_text()->append("];");
  REQUIRE_ERROR(compile_program(request), build_failed, "lib/a.h:3:", "test.cl:1");
}

TEST_CASE("nothing outside the bundle reaches a build") {
  REQUIRE_ERROR(compile_text("\n#include \"" CLPOOL_SOURCE_DIR "/pytest.ini\""), build_failed, "test.cl:2",
                "not found");
  REQUIRE_ERROR(compile_text("#include <stddef.h>"), build_failed, "not found");
  for (const std::string option : {"-I.", "-include", "-cl-ext=+all", "-D", "-DA=1\n#error"})
    REQUIRE_ERROR(compile_text("", {option}), build_failed, "is not accepted");
}

TEST_CASE("options and the device's extensions reach the preprocessor") {
  auto request = compile_request("#ifdef cl_khr_int64_base_atomics\nkernel void NAME() {}\n#endif", {"-DNAME=chosen"});
  request.mutable_device()->clear_extensions();
  CHECK(compile_program(request).kernels().empty());
  request.mutable_device()->add_extensions("cl_khr_int64_base_atomics");
  CHECK(compile_program(request).kernels(0).name() == "chosen");
  CHECK(compile_text("#warning careful").log().find("test.cl:1:2: warning: careful") != std::string::npos);
  REQUIRE_ERROR(compile_text("#warning careful", {"-Werror"}), build_failed, "careful");
  REQUIRE_ERROR(compile_text("\nkernel void k(read_only image2d_depth_t picture) {}"), build_failed, "test.cl:2");
}
