#include "tests/compiler/running.hpp"

namespace clpool::test {

TEST_CASE("a portable kernel takes its fallback for each extension that the compiler cannot check") {
  for (const std::string name :
       {"cl_amd_media_ops", "cl_amd_media_ops2", "cl_khr_integer_dot_product", "cl_ext_float_atomics",
        "cl_khr_subgroups", "cl_intel_subgroups", "cl_intel_device_side_avc_motion_estimation", "cl_nv_pragma_unroll",
        "cl_vendor_new"}) {
    const auto text =
        fmt::format("kernel void k(global int* p) {{\n#ifdef {}\n*p = special(*p);\n#else\n*p += 1;\n#endif\n}}", name);
    auto request = compile_request(text);
    request.mutable_device()->add_extensions(name);
    INFO(name);
    CHECK(compile_program(request).kernels_size() == 1);
  }
}

TEST_CASE("the driver gets a relaxation only if every linked unit allows it") {
  const auto relaxed = [](const std::vector<std::string>& first, const std::vector<std::string>& second) {
    auto request = compile_request("", first);
    *request.mutable_source()->add_linked() = compile_request("", second).source();
    return compile_program(request).relaxed_options();
  };
  CHECK(relaxed({"-cl-fast-relaxed-math"}, {"-cl-mad-enable"}).empty());
  CHECK(relaxed({"-cl-fast-relaxed-math"}, {"-cl-unsafe-math-optimizations"}) == " -cl-unsafe-math-optimizations");
  CHECK(relaxed({}, {"-cl-fp32-correctly-rounded-divide-sqrt"}) == " -cl-fp32-correctly-rounded-divide-sqrt");
}

}  // namespace clpool::test
