#pragma once

// These cases use OpenCL alone. test_opencl_driver.py runs them under `clpool exec --publish` with two workers.

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <array>
#include <chrono>
#include <functional>
#include <mutex>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/catch.hpp"

#define OK(...) REQUIRE((__VA_ARGS__) == CL_SUCCESS)
/// The last three arguments of a command that has no events.
#define NO_EVENTS 0, nullptr, nullptr

using Ints = std::vector<int>;
using Triple = std::array<size_t, 3>;

inline Ints counting(size_t count, int first = 0) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

template <class T>
std::vector<T> query_all(auto function, auto... arguments) {
  size_t size = 0;
  OK(function(arguments..., 0, nullptr, &size));
  std::vector<T> values(size / sizeof(std::array<T, 1>));
  OK(function(arguments..., size, values.data(), nullptr));
  return values;
}

template <class T>
T query(auto function, auto... arguments) {
  const auto values = query_all<T>(function, arguments...);
  REQUIRE(values.size() == 1);
  return values[0];
}

std::string query_text(auto function, auto... arguments) { return query_all<char>(function, arguments...).data(); }

/// The status of a call that makes an object.
cl_int status_of(auto function, auto... arguments) {
  cl_int status = 1;
  function(arguments..., &status);
  return status;
}

inline bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

/// For the first device.
inline std::string binary_of(cl_program program) {
  std::string binary(query_all<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES).at(0), '\0');
  std::array<char*, 2> targets{binary.data(), nullptr};
  OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof targets, targets.data(), nullptr));
  return binary;
}

inline cl_int state_of(cl_event event) {
  return query<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

inline bool eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 60'000 && !condition(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

/// A context over the first two devices, with a queue on each. It releases what it has made.
class Rig {
 public:
  static constexpr const char* kernels = R"(
    kernel void add(global int* data, int amount) { data[get_global_id(0)] += amount; }
    kernel void peek(global int* data) { data[0] = data[100]; }
    kernel void poke(global int* data) { data[100] = 1; }
    kernel __attribute__((reqd_work_group_size(4, 1, 1)))
    void mirror(global const unsigned int* restrict in, global uint* restrict out, local uint* tile,
                constant float4* unused) {
      tile[get_local_id(0)] = in[get_global_id(0)];
      barrier(CLK_LOCAL_MEM_FENCE);
      out[get_global_id(0)] = tile[3 - get_local_id(0)];
    })";

  Rig() {
    cl_uint count = 0;
    OK(clGetPlatformIDs(1, &platform, nullptr));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices.data(), &count));
    REQUIRE(count >= 2);
    const auto note = [](const char* text, const void*, size_t, void* self) {
      const std::lock_guard lock(static_cast<Rig*>(self)->mutex_);
      static_cast<Rig*>(self)->reports_.emplace_back(text);
    };
    context = make(clReleaseContext, clCreateContext, nullptr, 2, devices.data(), +note, this);
    queue = new_queue(0);
    other_queue = new_queue(1);
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() {
    for (; !releases_.empty(); releases_.pop_back()) CHECK(releases_.back()() == CL_SUCCESS);
  }

  template <class Handle>
  Handle make(cl_int (*release)(Handle), auto create, auto... arguments) {
    cl_int status = 1;
    Handle made = create(arguments..., &status);
    OK(status);
    releases_.emplace_back([=] { return release(made); });
    return made;
  }

  cl_command_queue new_queue(size_t device, cl_command_queue_properties properties = 0) {
    return make(clReleaseCommandQueue, clCreateCommandQueue, context, devices.at(device), properties);
  }
  cl_event user_event() { return make(clReleaseEvent, clCreateUserEvent, context); }
  cl_mem buffer(Ints values, cl_mem_flags flags = 0) {
    return make(clReleaseMemObject, clCreateBuffer, context, flags | CL_MEM_COPY_HOST_PTR, values.size() * sizeof(int),
                values.data());
  }
  cl_mem part(cl_mem whole, cl_buffer_region region) {
    return make(clReleaseMemObject, clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
  }
  cl_program program(const char* text) {
    return make(clReleaseProgram, clCreateProgramWithSource, context, 1, &text, nullptr);
  }
  cl_kernel kernel(const char* name, cl_program built = nullptr) {
    if (built == nullptr) OK(clBuildProgram(built = program(kernels), 0, nullptr, nullptr, nullptr, nullptr));
    return make(clReleaseKernel, clCreateKernel, built, name);
  }
  static void bind(cl_kernel to, cl_uint index, cl_mem data) { OK(clSetKernelArg(to, index, sizeof(cl_mem), &data)); }

  /// Enqueues the addition of `amount` to every element.
  cl_event add(cl_command_queue on, cl_mem data, int amount, const std::vector<cl_event>& waits = {}) {
    if (add_ == nullptr) add_ = kernel("add");
    bind(add_, 0, data);
    OK(clSetKernelArg(add_, 1, sizeof amount, &amount));
    const size_t count = length(data);
    cl_event event = nullptr;
    OK(clEnqueueNDRangeKernel(on, add_, 1, nullptr, &count, nullptr, waits.size(),
                              waits.empty() ? nullptr : waits.data(), &event));
    releases_.emplace_back([event] { return clReleaseEvent(event); });
    return event;
  }

  static size_t length(cl_mem data) { return query<size_t>(clGetMemObjectInfo, data, CL_MEM_SIZE) / sizeof(int); }
  Ints read(cl_mem data, cl_command_queue on = nullptr) const {
    Ints values(length(data), -1);
    OK(clEnqueueReadBuffer(on != nullptr ? on : queue, data, CL_TRUE, 0, values.size() * sizeof(int), values.data(),
                           NO_EVENTS));
    return values;
  }

  /// What one item of the kernel "k" leaves in a buffer of `count` zeros.
  Ints run_once(cl_program built, size_t count = 1) {
    cl_kernel only = kernel("k", built);
    cl_mem data = buffer(Ints(count));
    bind(only, 0, data);
    OK(clEnqueueTask(queue, only, NO_EVENTS));
    return read(data);
  }

  std::vector<std::string> reports() {
    const std::lock_guard lock(mutex_);
    return reports_;
  }

  cl_platform_id platform = nullptr;
  std::array<cl_device_id, 2> devices{};
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
  cl_command_queue other_queue = nullptr;

 private:
  std::vector<std::function<cl_int()>> releases_;
  cl_kernel add_ = nullptr;
  std::mutex mutex_;
  std::vector<std::string> reports_;
};
