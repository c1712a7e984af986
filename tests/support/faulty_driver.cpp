// Preloaded, this gives the real driver some faults of others.
//   $FAULTY_DELAY   A symbolic link, since a sandboxed executor may read no other file. While it exists, its target
//                   says "FUNCTION sleep|spin SECONDS".
//   $FAULTY_COPIES  Every device is a GPU, which keeps a copy of CL_MEM_USE_HOST_PTR memory of at least that many
//   bytes.
//                   Mapping takes a second, and then brings back the oldest copy there can be: zeros.
//   $FAULTY_NO_FP64 No device has doubles.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>
#include <string_view>
#include <thread>

namespace {

const char* const copies_from = std::getenv("FAULTY_COPIES");
const bool hides_doubles = std::getenv("FAULTY_NO_FP64") != nullptr;
std::map<cl_mem, char*> copied;

void delay(const std::string& function) {
  const char* link = std::getenv("FAULTY_DELAY");
  std::array<char, 128> target{};
  if (link == nullptr || ::readlink(link, target.data(), target.size() - 1) < 0) return;
  std::string name;
  std::string how;
  int seconds = 0;
  std::istringstream(target.data()) >> name >> how >> seconds;
  if (name != function) return;
  std::fprintf(stderr, "delaying %s\n", name.c_str());
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  while (std::chrono::steady_clock::now() < end) {
    if (how == "sleep") std::this_thread::sleep_until(end);
  }
}

template <class Function>
Function* delayed(const char* name, bool delays = true) {
  if (delays) delay(name);
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, std::size_t room, void* value, std::size_t* size) {
  const cl_int status = delayed<decltype(clGetDeviceInfo)>(__func__)(device, query, room, value, size);
  if (copies_from != nullptr && query == CL_DEVICE_TYPE && value != nullptr)
    *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  if (hides_doubles && query == CL_DEVICE_EXTENSIONS && value != nullptr && status == CL_SUCCESS) {
    constexpr std::string_view extension = "cl_khr_fp64";
    if (char* found = std::strstr(static_cast<char*>(value), "cl_khr_fp64")) std::memset(found, ' ', extension.size());
  }
  return status;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host, cl_int* status) {
  // Pinning is a part of a GPU executor's start, and no allocation of a job.
  auto* const create = delayed<decltype(clCreateBuffer)>(__func__, (flags & CL_MEM_USE_HOST_PTR) == 0);
  if (copies_from == nullptr || (flags & CL_MEM_USE_HOST_PTR) == 0 || size < std::stoul(copies_from))
    return create(context, flags, size, host, status);
  cl_mem copy = create(context, CL_MEM_READ_WRITE, size, nullptr, status);
  copied[copy] = static_cast<char*>(host);
  return copy;
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, std::size_t offset,
                         std::size_t size, cl_uint waits, const cl_event* events, cl_event* event, cl_int* status) {
  if (!copied.contains(buffer)) {
    return delayed<decltype(clEnqueueMapBuffer)>(__func__)(queue, buffer, blocks, flags, offset, size, waits, events,
                                                           event, status);
  }
  std::this_thread::sleep_for(std::chrono::seconds(1));
  std::fprintf(stderr, "writing back %zu bytes\n", size);
  if (status != nullptr) *status = CL_SUCCESS;
  return std::memset(copied[buffer] + offset, 0, size);
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count, const cl_device_id* devices,
                           void (*notify)(const char*, const void*, std::size_t, void*), void* data, cl_int* status) {
  return delayed<decltype(clCreateContext)>(__func__)(properties, count, devices, notify, data, status);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void (*notify)(cl_program, void*), void* data) {
  return delayed<decltype(clBuildProgram)>(__func__)(program, count, devices, options, notify, data);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, std::size_t offset, std::size_t size,
                            const void* bytes, cl_uint waits, const cl_event* events, cl_event* event) {
  return delayed<decltype(clEnqueueWriteBuffer)>(__func__)(queue, buffer, blocks, offset, size, bytes, waits, events,
                                                           event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, std::size_t offset, std::size_t size,
                           void* bytes, cl_uint waits, const cl_event* events, cl_event* event) {
  return delayed<decltype(clEnqueueReadBuffer)>(__func__)(queue, buffer, blocks, offset, size, bytes, waits, events,
                                                          event);
}
