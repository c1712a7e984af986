#include <filesystem>
#include <fstream>

#include "tests/opencl/rig.hpp"

namespace {

using Programs = std::vector<cl_program>;

/// Compiles and links for the first device.
struct LinkRig : Rig {
  /// `header` is included as "lib/h.h".
  cl_program unit(const char* text, const char* options = "", const char* header = "") {
    cl_program made = program(text);
    cl_program included = program(header);
    const char* name = "lib/h.h";
    OK(clCompileProgram(made, 1, devices.data(), options, 1, &included, &name, nullptr, nullptr));
    return made;
  }

  cl_program link(const Programs& units, const char* options = nullptr) {
    const std::string log = try_link(units, options);
    INFO(log);
    OK(status);
    return linked;
  }

  std::string refusal(const Programs& units) {
    std::string log = try_link(units, nullptr);
    CHECK(status == CL_LINK_PROGRAM_FAILURE);
    return log;
  }

  cl_program load(const std::string& binary) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const size_t size = binary.size();
    return make(clReleaseProgram, clCreateProgramWithBinary, context, 1, devices.data(), &size, &bytes, nullptr);
  }

 private:
  std::string try_link(const Programs& units, const char* options) {
    linked = make(clReleaseProgram, [&](cl_int* made) {
      *made = CL_SUCCESS;
      return clLinkProgram(context, 0, nullptr, options, units.size(), units.data(), nullptr, nullptr, &status);
    });
    return query_text(clGetProgramBuildInfo, linked, devices[0], CL_PROGRAM_BUILD_LOG);
  }

  cl_program linked = nullptr;
  cl_int status = CL_SUCCESS;
};

}  // namespace

TEST_CASE_METHOD(LinkRig, "objects and libraries link, also after a trip through their binaries") {
  const char* header = "typedef struct { int value; } Box;\nint unbox(Box box);\n";
  const auto through_binary = [&](cl_program original) {
    const std::string binary = binary_of(original);
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    for (size_t size = 0; size < binary.size(); ++size)
      REQUIRE(status_of(clCreateProgramWithBinary, context, 1, devices.data(), &size, &bytes, nullptr) != CL_SUCCESS);
    return load(binary);
  };
  cl_program helper = unit("#include <lib/h.h>\nint unbox(Box box) { return box.value * N; }", "-DN=7", header);
  cl_program main = unit("#include \"lib/h.h\"\nkernel void k(global int* p) { Box box = {N}; p[0] = unbox(box); }",
                         "-D N=6", header);
  cl_program library = link({helper, unit("int spare(void) { return 0; }")}, "-create-library");
  CHECK(query<cl_uint>(clGetProgramBuildInfo, library, devices[0], CL_PROGRAM_BINARY_TYPE) ==
        CL_PROGRAM_BINARY_TYPE_LIBRARY);
  CHECK(run_once(link({through_binary(main), through_binary(library)}, "-DN=1 -cl-fast-relaxed-math")) == Ints{42});
  CHECK(has(refusal({main}), "\"unbox\" is declared but not defined"));
  cl_program uncompiled = program(header);
  CHECK(status_of(clLinkProgram, context, 0, nullptr, nullptr, 1, &uncompiled, nullptr, nullptr) ==
        CL_INVALID_OPERATION);

  using namespace std::string_literals;
  const auto version_1 = "clpool program 1 1 T#include <h>\0O-DN=9\0Hh\0"s + header + "int unbox(Box b) { return N; }";
  CHECK(run_once(link({main, load(version_1 + '\0' + std::string(64, 'a'))})) == Ints{9});
}

TEST_CASE_METHOD(LinkRig, "no macro, pragma or option passes from one unit to another") {
  const char* guarded = "#ifndef H\n#define H\nstatic int scale(void) { return SCALE; }\n#endif\n";
  cl_program first =
      unit(R"(#include "lib/h.h"
    #define LEAK
    #undef M_PI_F
    #undef cl_khr_byte_addressable_store
    #pragma pack(1)
    #warning allowed here
    void first(global int* p) { p[0] = scale(); p[1] = sizeof(1.0); p[2] = __OPENCL_C_VERSION__; p[3] = __COUNTER__; }
    #define int char)",
           "-DSCALE=2 -DONLY_FIRST -cl-single-precision-constant -cl-fast-relaxed-math -cl-std=CL3.0", guarded);
  cl_program second = unit(R"(#include "lib/h.h"
    #if defined LEAK || defined ONLY_FIRST || defined __FAST_RELAXED_MATH__ || !defined cl_khr_byte_addressable_store
    #error leaked
    #endif
    void first(global int* p);
    kernel void k(global int* p) {
      first(p);
      p[4] = scale(); p[5] = sizeof(1.0); p[6] = __OPENCL_C_VERSION__; p[7] = __COUNTER__;
      p[8] = sizeof(struct { char c; int i; }) * (int)M_PI_F;
    })",
                           "-DSCALE=3 -Werror", guarded);
  for (const Programs& units : {Programs{first, second}, Programs{second, first}})
    CHECK(run_once(link(units), 9) == Ints{2, 4, 300, 0, 3, 8, 120, 0, 24});
  CHECK(has(refusal({second, first, unit("#warning here", "-Werror")}), "unit 3:1:2: error: here"));
  CHECK(has(refusal({unit("int unfinished(void) {"), unit("return 1; }")}), "error"));
}

TEST_CASE_METHOD(LinkRig, "a unit has its included files as they were when it was compiled") {
  const auto file = std::filesystem::path("changing.h");
  std::ofstream(file) << "#pragma once\n#define VALUE 4\n";
  cl_program first = unit("#include <changing.h>\nint first(void) { return VALUE; }", "-I .");
  std::ofstream(file) << "#pragma once\n#define VALUE 5\n";
  cl_program second = unit(
      "#include <changing.h>\nint first(void); kernel void k(global int* p) { *p = first() * 10 + VALUE; }", "-I.");
  std::filesystem::remove(file);
  CHECK(run_once(link({first, second})) == Ints{45});
}

TEST_CASE_METHOD(LinkRig, "types, static names and inline functions belong to their unit") {
  const char* shared = R"(
    typedef struct Node { struct Node* next; float2 at; enum { leaf, branch } kind; } Node;
    inline int twice(int x) { return 2 * x; }
    struct Opaque;
    Node moved(Node node, const Node* by);
    int open(struct Opaque* secret);
    extern constant int table[];
    extern constant struct Pair { int a, b; } pair;
    int __attribute__((overloadable)) pick(int), __attribute__((overloadable)) pick(float);
    kernel void other(global int* p);)";
  cl_program library = unit(R"(#include "lib/h.h"
    typedef char Own;
    struct Tag { long wide[2]; };
    enum { own = 1 };
    static constant int hidden = 10;
    static int helper(void) { return sizeof(Own) + sizeof(struct Tag) + own + hidden; }
    struct Opaque { int value; };
    constant int table[] = {7, 8, 9};
    constant struct Pair pair = {5, 6};
    extern int twice(int);
    Node moved(Node node, const Node* by) { node.at += by->next->at; node.kind = branch; return node; }
    int open(struct Opaque* secret) { return secret ? secret->value : helper(); }
    int __attribute__((overloadable)) pick(int x) { return 1; }
    int __attribute__((overloadable)) pick(float x) { return 2; }
    kernel void other(global int* p) { *p = 77; })",
                            "", shared);
  cl_program main = unit(R"(#include "lib/h.h"
    typedef int Own;
    struct Tag { char narrow; };
    enum { own = 2 };
    static constant int hidden = 100;
    static int helper(void) { return sizeof(Own) + sizeof(struct Tag) + own + hidden; }
    int thrice(int);
    kernel void k(global int* p) {
      Node a = {0, (float2)(1, 2), leaf}, b = {&a};
      const Node c = moved(a, &b);
      const struct Pair copy = pair;
      p[0] = helper(); p[1] = open(0); p[2] = c.at.y + 10 * c.kind; p[3] = twice(table[2]); p[4] = copy.b;
      p[5] = pick(1) * 10 + pick(1.0f); p[6] = thrice(1); p[7] = table[p[8] + 3];
      other(p + 8);
    })",
                         "", shared);
  cl_program third = unit("int twice(int); int thrice(int x) { return twice(x) + x; }");
  cl_program linked = link({main, library, third});
  CHECK(run_once(linked, 9) == Ints{107, 28, 14, 18, 6, 12, 3, 0, 77});
  CHECK(query_text(clGetProgramInfo, linked, CL_PROGRAM_KERNEL_NAMES) == "k;other");
  REQUIRE(reports().size() == 1);
  CHECK(has(reports()[0], "\"table\" out of bounds"));
}

TEST_CASE_METHOD(LinkRig, "what C does not link is refused with the reason") {
  cl_program caller = unit(
      "struct S { int a; }; int f(const struct S*);\n"
      "kernel void k(global int* p) { struct S s = {1}; *p = f(&s); }");
  const auto with = [&](const std::string& text) { return refusal({caller, unit(text.c_str())}); };
  const std::string same = "struct S { int a; }; ";
  const std::string body = "int f(const struct S* s) { return 1; }";
  CHECK(has(with(same + "static " + body), "not defined"));
  CHECK(has(with(same + "inline " + body), "not defined"));
  CHECK(has(with("struct S { float a; };" + body),
            "unit 1:1: error: \"f\" has another type than its definition at unit 2"));
  CHECK(has(with(same + "int f(struct S* s) { return s->a = 2; }"), "another type"));
  CHECK(has(with("constant int f = 1;"), "another type"));
  CHECK(has(with(same + body + "kernel void k(void) {}"), "\"k\" is already defined at unit 1:2"));
  CHECK(has(with("int f(const struct S* s) { return sizeof(struct S); }"), "incomplete type"));
  cl_program go_between = unit("struct S; int g(const struct S*); int f(const struct S* s) { return g(s); }");
  CHECK(has(refusal({caller, go_between, unit("struct S { int* a; }; int g(const struct S* s) { return *s->a; }")}),
            "another type"));
}

TEST_CASE_METHOD(LinkRig, "a barrier in another unit counts as the kernel's own") {
  cl_program helper = unit(R"(
    void mirror(global int* p, local int* tile) {
      tile[get_local_id(0)] = p[get_global_id(0)];
      barrier(CLK_LOCAL_MEM_FENCE);
      p[get_global_id(0)] = tile[3 - get_local_id(0)];
    })");
  cl_program main =
      unit("void mirror(global int*, local int*); kernel void k(global int* p) { local int t[4]; mirror(p, t); }");
  cl_kernel linked = kernel("k", link({main, helper}));
  cl_mem data = buffer(counting(8));
  bind(linked, 0, data);
  const size_t items = 8;
  const size_t group = 4;
  OK(clEnqueueNDRangeKernel(queue, linked, 1, nullptr, &items, &group, NO_EVENTS));
  CHECK(read(data) == Ints{3, 2, 1, 0, 7, 6, 5, 4});
}
