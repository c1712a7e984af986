#include "worker/executor/pinning.hpp"

#include <sys/mman.h>

namespace clpool {
namespace {

/// Wraps the memory in a buffer, and maps that for good: while it is mapped, OpenCL leaves the bytes to the host.
/// False if the driver refused, or brought back a copy that it had taken.
bool map_in_place(const cl::Context& context, const cl::CommandQueue& queue, void* memory, std::size_t size) {
  cl_int status = CL_SUCCESS;
  cl_mem wrapper = clCreateBuffer(context(), CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, size, memory, &status);
  if (status != CL_SUCCESS) return false;
  auto& first = *static_cast<std::byte*>(memory);
  const std::byte since_creation = first = ~first;
  const void* mapped = clEnqueueMapBuffer(queue(), wrapper, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, size, 0,
                                          nullptr, nullptr, &status);
  return status == CL_SUCCESS && mapped == memory && first == since_creation;
}

}  // namespace

void pin_staging(const cl::Context& context, const cl::Device& device, Staging& staging) {
  // The trial's memory is shared too, as some drivers pin only private memory.
  constexpr std::size_t trial_bytes = 64U << 10U;
  void* trial = ::mmap(nullptr, trial_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const cl::CommandQueue queue(context, device);
  if (trial != MAP_FAILED && map_in_place(context, queue, trial, trial_bytes))
    map_in_place(context, queue, &staging, sizeof staging);
}

}  // namespace clpool
