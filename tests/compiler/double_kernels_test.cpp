// Doubles as kernels use them: emulated in every part of the language, and as constants on a device that has none.

#include <fmt/ranges.h>

#include <algorithm>
#include <numbers>

#include "tests/compiler/doubles.hpp"

namespace clpool::test {
namespace {

wire::CompileRequest request_without_doubles(const std::string& text, const std::vector<std::string>& options = {}) {
  wire::CompileRequest request = compile_request(text, options);
  wire::Device& device = *request.mutable_device();
  device.set_fp64(false);
  auto& extensions = *device.mutable_extensions();
  extensions.erase(std::remove(extensions.begin(), extensions.end(), "cl_khr_fp64"), extensions.end());
  return request;
}

bool gives_driver_doubles(const wire::CompiledProgram& program) {
  return program.text().contains("double") || program.text().contains("fp64");
}

}  // namespace

TEST_CASE("emulated doubles work in vectors, structs, tables and arguments", "[doubles]") {
  struct Body {
    char tag;
    double mass;
    alignas(32) std::array<double, 4> place;
  };
  const BuiltProgram program(compile_emulated(R"(
    #pragma OPENCL EXTENSION cl_khr_fp64 : enable
    typedef struct { char tag; double mass; double3 place; } Body;
    constant double table[] = {0.1, -1.0 / 3, M_PI};
    constant Body sun = {1, 2e30, (double3)(0.25, 0.5, 0.75)};
    double twice(double x) { return x + x; }
    kernel void k(global double* out, global const double* in, Body body, double a, double2 b, int one) {
      *out++ = table[one] * a + table[2];
      *out++ = twice(body.mass) / sun.mass - body.place.z * sun.place.y;
      double4 v = vload4(0, in + one) * a - (double4)(b, 1, one);
      v.xy += b.yx;
      v /= 3;
      vstore4(-v, 0, out);
      vstore4(v < 0.5 ? v : (double4)(7), 1, out);
      vstore4(select(v, fabs(v), isless(v, (double4)(0))).wzyx, 2, out);
      vstore4(convert_double4(convert_int4_rtn(v * 10)), 3, out);
      vstore4(convert_double4(convert_float4(v)), 4, out);
      out += 20;
      int2 exponents;
      vstore2(frexp(b, &exponents), 0, out);
      vstore2(ldexp(convert_double2(exponents), one), 1, out);
      vstore2(convert_double2(!(b * (double2)(-0.0, a)) & (b && b)), 2, out);
      out += 6;
      double d = a;
      float f = 1.5f;
      int i = 7;
      d++, d *= f, f += d * d, i *= d;
      *out++ = d, *out++ = f, *out++ = i;
      while (d) d = -0.0;
      *out++ = __builtin_floor(a * 10) + as_double(as_uint2(a)) + sizeof(0.5);
    })"));
  CHECK(!gives_driver_doubles(program.compiled()));
  const double a = 0.7;
  const Doubles in{9, 1.1, 2.2, -3.3, 4.4};
  const Doubles b{0.3, -12.5};
  const std::vector<Body> body{{1, 6e24, {1, 2, 3.1, 0}}};
  const RunResult result = program.run("k", one_item, {Doubles(32), in, body, a, b, 1});
  const Doubles v{(1.1 * a - 0.3 - 12.5) / 3, (2.2 * a + 12.5 + 0.3) / 3, (-3.3 * a - 1) / 3, (4.4 * a - 1) / 3};
  Doubles expected{-1.0 / 3 * a + std::numbers::pi, 12e24 / 2e30 - 3.1 * 0.5};
  for (const double lane : v) expected.push_back(-lane);
  for (const double lane : v) expected.push_back(lane < 0.5 ? lane : 7);
  for (int lane = 3; lane >= 0; --lane) expected.push_back(std::abs(v[lane]));
  for (const double lane : v) expected.push_back(std::floor(lane * 10));
  for (const double lane : v) expected.push_back(static_cast<float>(lane));
  const double d = (a + 1) * 1.5;
  expected.insert(expected.end(), {0.6, -12.5 / 16, -2, 8, -1, 0, d, static_cast<float>(1.5 + d * d), 17, 7 + a + 8});
  CHECK(result.arguments[0].as<double>() == expected);
  CHECK(!result.fault);
}

TEST_CASE("emulated doubles give the bits of the device's own, throughout the language", "[long][doubles]") {
  const wire::CompileRequest native = compile_request(R"(
    #pragma OPENCL FP_CONTRACT OFF
    typedef union { double d; ulong u; } Bits;
    enum Count { THREE = 3 };
    constant double2 pairs[] = {(double2)(1.5, -2), (double2)(0.1)};
    kernel void k(global double* out, double a, int one) {
      bool truth = a;
      enum Count count = THREE;
      uchar small = 200;
      long large = 1L << 60;
      small += a, large += a;
      *out++ = truth + a, *out++ = count * a, *out++ = small, *out++ = large, *out++ = one ? 1 : a;
      double3 v = (double3)(a, 2, one) + 1, whole;
      v.z -= a, v *= one;
      int3 exponents;
      const double fractions = frexp(v, &exponents).y + modf(v, &whole).x;
      *out++ = fractions + exponents.z + whole.z;
      *out++ = fmax(v, 2.0).x + clamp(v, 1.8, 2.5).y + step(2.0, v).y + ldexp(v, 2).x + min(v, 1.0).x;
      *out++ = any(v > 2) + all(v == v) + ilogb(v).y + isnan(v).x + signbit(-v).x + convert_int3_sat_rte(v).x;
      *out++ = shuffle(pairs[one] + pairs[0], (ulong2)(1, 0)).x + bitselect(a, -a, -0.0) + select(a, 2.0, (long)one);
      const double16 wide = (double16)(a) * convert_double16((uchar16)(3));
      *out++ = wide.sf + wide.hi.lo.x;
      Bits bits = {a};
      ++bits.u;
      *out++ = bits.d, *out++ = 1.0 / 0.0, *out++ = DBL_MAX * a, *out++ = DBL_MIN * a;
      for (double t = 0; t < 1; t += 0.1) *out += t;
    })");
  if (!native.device().fp64()) return;
  const auto results = [](wire::CompiledProgram program) {
    return BuiltProgram(std::move(program)).run("k", one_item, {Doubles(15), 0.7, 1}).arguments[0].as<double>();
  };
  CHECK(results(compile_emulated(native.source().files(0).text())) == results(compile_program(native)));
}

TEST_CASE("emulated geometric functions neither overflow nor underflow", "[doubles]") {
  const BuiltProgram program(compile_emulated(R"(
    kernel void k(global double* out, double4 a, double4 b) {
      out[0] = dot(a, b), out[1] = dot(a.x, b.x), out[2] = length(a.xy * 0x1p1000), out[3] = length(a.xyz * 0x1p-1070);
      out[4] = distance(a.xyz, b.xyz), out[5] = normalize(-a.x);
      vstore3(cross(a.xyz, b.xyz), 2, out);
      vstore2(normalize(a.xy * 0x1p1000), 0, out + 9);
      vstore3(normalize((double3)(a.x, -INFINITY, 0)), 0, out + 11);
      vstore2(normalize(a.xy * 0), 7, out);
    })"));
  CHECK(
      program.run("k", one_item, {Doubles(16), Doubles{3, 4, 12, 1}, Doubles{1, 1, 6, 2}}).arguments[0].as<double>() ==
      Doubles{81, 3, 5 * 0x1p1000, 13 * 0x1p-1070, 7, -1, 12, -6, -1, 0.6, 0.8, 0, -1, 0, 0, 0});
}

TEST_CASE("emulated doubles keep their bounds checks, and cross barriers", "[doubles]") {
  const BuiltProgram program(compile_emulated(R"(
    double next(local double* shared, double x) {
      shared[get_local_id(0)] = x;
      barrier(CLK_LOCAL_MEM_FENCE);
      return shared[(get_local_id(0) + 1) % 4];
    }
    kernel void mix_in(global double* x) {
      local double shared[4];
      const size_t i = get_global_id(0);
      x[i] = x[i] * 0.1 + 1 + next(shared, x[i]) - 2;
    }
    kernel void stray(global double* x, double at) { x[0] = x[(int)at] + modf(at, x + 2); })"));
  CHECK(program.run("mix_in", line_of(4, 4), {Doubles{1, 2, 3, 4}}).arguments[0].as<double>() ==
        Doubles{0.1 + 1 + 2 - 2, 0.2 + 1 + 3 - 2, 3 * 0.1 + 1 + 4 - 2, 0.4 + 1 + 1 - 2});
  const RunResult result = program.run("stray", one_item, {Doubles{1, 2}, 5.25});
  CHECK(result.arguments[0].as<double>() == Doubles{0.25, 2});
  CHECK(fault_of(program, result) == "line 12 reads x[5] of 2");
}

TEST_CASE("a long sum of emulated doubles does not nest", "[doubles]") {
  const std::vector<std::string> terms(300, "a");
  const BuiltProgram program(compile_emulated(
      fmt::format("kernel void k(global double* x, double a) {{ *x = {}; }}", fmt::join(terms, " + "))));
  CHECK(program.compiled().kernels(0).obstacle().empty());
}

TEST_CASE("a driver is given only the emulation that a program uses", "[doubles]") {
  CHECK(!compile_emulated("kernel void k(global float* x) { x[0] *= 0.5f; }").text().contains("f64_"));
  const std::string text = compile_emulated("kernel void k(global double* x) { x[0] = exp(x[1]); }").text();
  CHECK((text.contains("fit_exp2") && !text.contains("fit_log2") && !text.contains("f64_divide")));
}

TEST_CASE("what cannot take emulated doubles is refused by name, for its kernel alone", "[doubles]") {
  const auto program = compile_emulated(R"(
    kernel void prints(double x) { printf("%f", x); }
    kernel void calls(global double* x) { x[0] = __builtin_powi(x[0], 3); }
    kernel void fine(double x) { printf("%f", (float)x); })",
                                        false);
  CHECK(program.kernels(0).obstacle().contains("test.cl:2: error: printf cannot take emulated doubles"));
  CHECK(program.kernels(1).obstacle().contains("\"__builtin_powi\" cannot take emulated doubles"));
  CHECK(program.kernels(2).obstacle().empty());
}

TEST_CASE("without doubles, a constant is a float", "[doubles]") {
  const BuiltProgram program(compile_program(request_without_doubles(R"(
    constant float table[] = {0.1, 1.0 / 3};
    kernel void k(global float* x, int one) {
      x[0] = x[0] * 0.1;
      x[1] = round(pow(x[1], 2.0));
      x[2] *= M_PI;
      x[3] = table[one];
      x[4] = ((float4)(x[4]) * 0.5).y + sizeof(0.5);
      x[5] = fmin(x[5], HUGE_VAL);
      if (one == 0) printf("%f %f %f %f\n", 0.5, -0.5, (0.5), x[0] * 0.5);
    })")));
  CHECK(!gives_driver_doubles(program.compiled()));
  CHECK(program.run("k", one_item, {Floats(6, 9), 1}).arguments[0].as<float>() ==
        Floats{9 * 0.1F, 81, 9 * std::numbers::pi_v<float>, 1.0F / 3, 8.5, 9});
}

TEST_CASE("without doubles, a kernel that declares one is known to need it, and the others still run", "[doubles]") {
  const auto program = compile_program(request_without_doubles(R"(
    typedef struct { double d; } Boxed;
    constant Boxed box = {0.1 * 3};
    double4 root(double4 v) { return sqrt(v); }
    kernel void variable(global float* x) { double y = 0.1; x[0] = y; }
    kernel void cast(global float* x) { x[0] = (double)0.1 * 3; }
    kernel void parameter(double x) {}
    kernel void table(global Boxed* x) { x[0] = box; }
    kernel void helper(global float* x) { root(x[0]); }
    kernel void loads(global double* x) { vstore2(vload2(0, x), 1, x); }
    kernel void converts(global float* x) { x[0] = convert_float(convert_double(x[0]) * x[1]); }
    kernel void constants(global float* x) { x[0] = pow(x[0], 2.0); }
    kernel void floats(global float* x, global Boxed* y) { float z = -0.1; x[0] = 0.3; x[1] = z * (float)M_PI; y[0] = y[1]; })"));
  CHECK(program.log().empty());
  REQUIRE(program.kernels_size() == 9);
  for (const wire::Kernel& kernel : program.kernels()) {
    INFO(kernel.name());
    const bool runs = kernel.name() == "constants" || kernel.name() == "floats";
    CHECK(kernel.obstacle().contains("needs doubles (fp64)") == !runs);
    CHECK(kernel.obstacle().contains("--f64 emulate") == !runs);
    // Strict floats refuse a kernel that would compute with doubles elsewhere.
    CHECK(kernel.needs_fp64() == (kernel.name() != "floats"));
  }
  CHECK(!gives_driver_doubles(program));
  CHECK(BuiltProgram(program).run("constants", one_item, {Floats{1}}).arguments[0].as<float>() == Floats{1});
}

TEST_CASE("without doubles, other errors still fail the source", "[doubles]") {
  const std::string wide = "kernel void k(global double4* x) { x[0] = sqrt(x[0]); }\n";
  for (const std::string& text :
       {wide + "#error wrong", "void f() { wrong = 0.5; }\n" + wide, wide + "void f() { wrong = 0.5; }",
        std::string("void f(double wrong) { wrong = ; }")})
    REQUIRE_ERROR(compile_program(request_without_doubles(text)), build_failed, "wrong");
}

TEST_CASE("constants that are floats by the author's option need no doubles anywhere", "[doubles]") {
  const std::string text = "kernel void k(global float* x) { x[0] *= 0.1; }";
  const std::vector<std::string> options{"-cl-single-precision-constant"};
  CHECK(!compile_program(request_without_doubles(text, options)).kernels(0).needs_fp64());
  CHECK(!compile_text(text, options).kernels(0).needs_fp64());
}

}  // namespace clpool::test
