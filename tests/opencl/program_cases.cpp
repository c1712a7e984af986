#include <future>

#include "tests/opencl/rig.hpp"

namespace {

cl_int build(cl_program program, const char* options = nullptr) {
  return clBuildProgram(program, 0, nullptr, options, nullptr, nullptr);
}

}  // namespace

TEST_CASE_METHOD(Rig, "the platform is alone, and says what it lacks") {
  cl_uint platforms = 0;
  OK(clGetPlatformIDs(0, nullptr, &platforms));
  CHECK(platforms == 1);
  CHECK(query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) == "clpool");
  CHECK(query_text(clGetDeviceInfo, devices[0], CL_DEVICE_VERSION).starts_with("OpenCL 3.0 "));
  CHECK(query<cl_bitfield>(clGetDeviceInfo, devices[0], CL_DEVICE_SVM_CAPABILITIES) == 0);
  CHECK(clSVMAlloc(context, 0, 4, 0) == nullptr);
  CHECK(status_of(clCreatePipe, context, 0, 4, 4, nullptr) == CL_INVALID_OPERATION);
  char small = 0;
  CHECK(clGetDeviceInfo(devices[0], CL_DEVICE_NAME, 1, &small, nullptr) == CL_INVALID_VALUE);
  CHECK(clGetDeviceInfo(devices[0], 0, 0, nullptr, nullptr) == CL_INVALID_VALUE);
  CHECK(status_of(clCreateCommandQueue, context, devices[0], CL_QUEUE_ON_DEVICE) == CL_INVALID_QUEUE_PROPERTIES);
}

TEST_CASE_METHOD(Rig, "no device passes for the program's own processor, and any set of types may be asked for") {
  const auto count_of = [&](cl_device_type type) {
    cl_uint count = 0;
    const cl_int status = clGetDeviceIDs(platform, type, 0, nullptr, &count);
    return status == CL_SUCCESS ? static_cast<cl_int>(count) : status;
  };
  for (cl_device_id device : devices) {
    CHECK((query<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) == 0);
    CHECK(query<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE);
  }
  CHECK(count_of(CL_DEVICE_TYPE_CPU) == CL_DEVICE_NOT_FOUND);
  CHECK(count_of(CL_DEVICE_TYPE_GPU) > 0);
  CHECK(count_of(CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR) == count_of(CL_DEVICE_TYPE_ALL));
  CHECK(count_of(~cl_device_type{0}) == count_of(CL_DEVICE_TYPE_ALL));
  CHECK(count_of(CL_DEVICE_TYPE_ALL & ~CL_DEVICE_TYPE_CPU) == count_of(CL_DEVICE_TYPE_ALL));
  CHECK(count_of(0) == CL_INVALID_DEVICE_TYPE);
  CHECK(count_of(1U << 20U) == CL_INVALID_DEVICE_TYPE);
}

TEST_CASE_METHOD(Rig, "a kernel sees the macros of just the extensions that the driver reports") {
  const std::string reported = query_text(clGetDeviceInfo, devices[0], CL_DEVICE_EXTENSIONS) + ' ';
  std::string text = "kernel void k(global int* p) {\n";
  Ints expected;
  for (const std::string name : {"cl_khr_fp64", "cl_khr_fp16", "cl_khr_int64_base_atomics", "cl_khr_spir",
                                 "cl_khr_byte_addressable_store", "cl_khr_3d_image_writes", "cl_nv_pragma_unroll"}) {
    text.append("#ifdef ").append(name).append("\n*p = 1;\n#endif\n++p;\n");
    expected.push_back(reported.find(name + ' ') != std::string::npos ? 1 : 0);
  }
  cl_program macros = program((text + "}").c_str());
  OK(clBuildProgram(macros, 1, devices.data(), nullptr, nullptr, nullptr));
  CHECK(run_once(macros, expected.size()) == expected);
  CHECK(has(reported, "cl_khr_byte_addressable_store"));
}

TEST_CASE_METHOD(Rig, "a build that fails says why") {
  cl_program broken = program("kernel void k(global int* p) {\n  p[0] = missing;\n}");
  CHECK(build(broken, "-no-such-option") == CL_INVALID_BUILD_OPTIONS);
  CHECK(build(broken) == CL_BUILD_PROGRAM_FAILURE);
  CHECK(query<cl_build_status>(clGetProgramBuildInfo, broken, devices[1], CL_PROGRAM_BUILD_STATUS) == CL_BUILD_ERROR);
  CHECK(has(query_text(clGetProgramBuildInfo, broken, devices[1], CL_PROGRAM_BUILD_LOG), ":2:"));
  CHECK(status_of(clCreateKernel, broken, "k") == CL_INVALID_PROGRAM_EXECUTABLE);
  OK(build(broken, "-D \"missing=6 * 7\""));
  CHECK(status_of(clCreateKernel, broken, "other") == CL_INVALID_KERNEL_NAME);
  cl_kernel mended = kernel("k", broken);
  CHECK(build(broken) == CL_INVALID_OPERATION);
  cl_mem data = buffer({0});
  bind(mended, 0, data);
  OK(clEnqueueTask(queue, mended, NO_EVENTS));
  CHECK(read(data) == Ints{42});
}

TEST_CASE_METHOD(Rig, "a kernel that cannot run fails alone, when it is made") {
  // The driver reports a third of what the device takes, which is up to 32 KiB on NVIDIA's.
  const size_t too_many = query<size_t>(clGetDeviceInfo, devices[0], CL_DEVICE_MAX_PARAMETER_SIZE) * 3 / 8 + 100;
  std::string text = "kernel void k(global int* p) { *p = 7; }\nkernel void wide(global int* p";
  for (size_t i = 0; i < too_many; ++i) text += ", global int* p" + std::to_string(i);
  cl_program built = program((text + ") { *p = 1; }").c_str());
  OK(clBuildProgram(built, 1, devices.data(), nullptr, nullptr, nullptr));
  CHECK(query_text(clGetProgramInfo, built, CL_PROGRAM_KERNEL_NAMES) == "k");
  CHECK(query<size_t>(clGetProgramInfo, built, CL_PROGRAM_NUM_KERNELS) == 1);
  CHECK(run_once(built) == Ints{7});
  CHECK(reports().empty());

  CHECK(status_of(clCreateKernel, built, "wide") == CL_INVALID_KERNEL_DEFINITION);
  CHECK(has(reports().at(0), "kernel \"wide\" cannot run"));
  CHECK(has(reports().at(0), "pointer parameters"));
  cl_kernel only = nullptr;
  cl_uint count = 0;
  OK(clCreateKernelsInProgram(built, 1, &only, &count));
  CHECK(count == 1);
  CHECK(query_text(clGetKernelInfo, only, CL_KERNEL_FUNCTION_NAME) == "k");
  OK(clReleaseKernel(only));
  CHECK(reports().size() == 1);
}

TEST_CASE_METHOD(Rig, "threads may build a new program at the same time") {
  const char* text = "kernel void built_by_threads(global int* p) { p[0] = 1; }";
  std::vector<std::future<cl_int>> builds;
  while (builds.size() < 4) builds.push_back(std::async(std::launch::async, build, program(text), nullptr));
  for (auto& each : builds) CHECK(each.get() == CL_SUCCESS);
}

TEST_CASE_METHOD(Rig, "a binary gives its program back, unless it is damaged") {
  auto* built = query<cl_program>(clGetKernelInfo, kernel("add"), CL_KERNEL_PROGRAM);
  std::string binary = binary_of(built);
  if (GENERATE(false, true)) binary = "clpool program 1 4 " + binary.substr(binary.size() - 64);
  const std::string whole = binary;
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const auto load = [&] {
    return make(clReleaseProgram, clCreateProgramWithBinary, context, 1, &devices[1], &size, &bytes, nullptr);
  };
  cl_program loaded = load();
  OK(build(loaded));
  CHECK(query_text(clGetProgramInfo, loaded, CL_PROGRAM_KERNEL_NAMES) == "add;peek;poke;mirror");
  CHECK(status_of(clLinkProgram, context, 0, nullptr, nullptr, 1, &loaded, nullptr, nullptr) == CL_INVALID_OPERATION);
  CHECK(clEnqueueTask(queue, kernel("peek", loaded), NO_EVENTS) == CL_INVALID_PROGRAM_EXECUTABLE);
  binary.back() = binary.back() == '0' ? '1' : '0';
  CHECK(status_of(clCreateProgramWithBinary, context, 1, devices.data(), &size, &bytes, nullptr) == CL_INVALID_BINARY);
  binary = whole;
  bytes = reinterpret_cast<const unsigned char*>(binary.data());
  binary.front() = 'x';
  CHECK(status_of(clCreateProgramWithBinary, context, 1, devices.data(), &size, &bytes, nullptr) == CL_INVALID_BINARY);
}

TEST_CASE_METHOD(Rig, "a kernel describes and checks its arguments and its grid") {
  cl_kernel mirror = kernel("mirror");
  CHECK(query_text(clGetKernelArgInfo, mirror, 0, CL_KERNEL_ARG_TYPE_NAME) == "uint*");
  CHECK(query_text(clGetKernelArgInfo, mirror, 3, CL_KERNEL_ARG_TYPE_NAME) == "float4*");
  CHECK(query_text(clGetKernelArgInfo, mirror, 2, CL_KERNEL_ARG_NAME) == "tile");
  CHECK(query<cl_uint>(clGetKernelArgInfo, mirror, 2, CL_KERNEL_ARG_ADDRESS_QUALIFIER) == CL_KERNEL_ARG_ADDRESS_LOCAL);
  CHECK(query<cl_bitfield>(clGetKernelArgInfo, mirror, 0, CL_KERNEL_ARG_TYPE_QUALIFIER) ==
        (CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT));
  CHECK(query<Triple>(clGetKernelWorkGroupInfo, mirror, devices[0], CL_KERNEL_COMPILE_WORK_GROUP_SIZE) ==
        Triple{4, 1, 1});

  const auto launch = [&](size_t global, size_t local, size_t offset = 0, cl_uint dimensions = 1) {
    return clEnqueueNDRangeKernel(queue, mirror, dimensions, &offset, &global, &local, NO_EVENTS);
  };
  cl_mem out = buffer(Ints(8));
  CHECK(clSetKernelArg(mirror, 4, sizeof(cl_mem), &out) == CL_INVALID_ARG_INDEX);
  CHECK(clSetKernelArg(mirror, 0, 4, &out) == CL_INVALID_ARG_SIZE);
  CHECK(clSetKernelArg(mirror, 0, sizeof(cl_mem), &queue) == CL_INVALID_MEM_OBJECT);
  CHECK(clSetKernelArg(mirror, 2, sizeof(cl_mem), &out) == CL_INVALID_ARG_VALUE);
  CHECK(clSetKernelArg(kernel("add"), 1, 8, &out) == CL_INVALID_ARG_SIZE);
  bind(mirror, 0, out);
  bind(mirror, 1, out);
  bind(mirror, 3, nullptr);
  CHECK(launch(8, 4) == CL_INVALID_KERNEL_ARGS);
  OK(clSetKernelArg(mirror, 2, size_t{1} << 32U, nullptr));
  CHECK(launch(8, 4) == CL_OUT_OF_RESOURCES);
  OK(clSetKernelArg(mirror, 2, 16, nullptr));
  bind(mirror, 0, buffer(counting(8)));
  CHECK(launch(8, 4, 0, 0) == CL_INVALID_WORK_DIMENSION);
  CHECK(launch(6, 4) == CL_INVALID_WORK_GROUP_SIZE);
  CHECK(launch(8, 2) == CL_INVALID_WORK_GROUP_SIZE);
  CHECK(launch(8, 4, SIZE_MAX) == CL_INVALID_GLOBAL_OFFSET);
  OK(launch(0, 4));
  mirror = make(clReleaseKernel, clCloneKernel, mirror);
  OK(launch(4, 4, 4));
  CHECK(read(out) == Ints{0, 0, 0, 0, 7, 6, 5, 4});
}

TEST_CASE_METHOD(Rig, "restrict parameters may really be one buffer") {
  cl_program built = program(R"(
    kernel void both(global int* restrict a, global int* restrict b) { a[0] = 1; b[0] = 2; a[1] = a[0]; }
    kernel void one(global int* restrict a, global int* b) { a[0] = 1; b[0] = 2; a[1] = a[0]; }
    kernel void index(global int* restrict a, global int* restrict b) { a[0] = 1; b[0] = 40; a[a[0]] = 9; })");
  OK(clBuildProgram(built, 1, devices.data(), nullptr, nullptr, nullptr));
  const auto launch = [&](const char* name, cl_mem a, cl_mem b) {
    cl_kernel chosen = kernel(name, built);
    bind(chosen, 0, a);
    bind(chosen, 1, b);
    OK(clEnqueueTask(queue, chosen, NO_EVENTS));
    return read(a);
  };
  for (const char* name : {"both", "one"}) {
    cl_mem data = buffer({0, 0});
    CHECK(launch(name, data, buffer({0})) == Ints{1, 1});
    CHECK(launch(name, data, data) == Ints{2, 2});
  }
  CHECK(reports().empty());

  cl_mem whole = buffer(Ints(64));
  CHECK(launch("index", part(whole, {0, 8}), whole) == Ints{40, 0});
  CHECK(read(whole).at(40) == 0);
  CHECK(has(reports().at(0), "index wrote \"a\" out of bounds"));
}

TEST_CASE_METHOD(Rig, "an access out of bounds is harmless, and reported once for each kernel") {
  cl_mem whole = buffer(counting(200, 1));
  cl_mem start = part(whole, {0, 16});
  for (int round = 0; round < 3; ++round) {
    for (cl_kernel stray : {kernel("peek"), kernel("poke")}) {
      bind(stray, 0, start);
      OK(clEnqueueTask(queue, stray, NO_EVENTS));
    }
    OK(clFinish(queue));
  }
  Ints expected = counting(200, 1);
  expected[0] = 0;
  CHECK(read(whole) == expected);
  REQUIRE(reports().size() == 2);
  CHECK(has(reports()[0], "peek read \"data\" out of bounds"));
  CHECK(has(reports()[1], "poke wrote \"data\" out of bounds"));
}
