// Each case takes its memory away as early as a real program would. A later access by the driver ends the process.

#include <sys/mman.h>

#include "tests/opencl/rig.hpp"

namespace {

struct HostMemoryRig : Rig {
  // Small transfers go with their list, and large ones over lanes.
  explicit HostMemoryRig(size_t elements) : count(elements) { std::iota(host, host + count, 0); }
  HostMemoryRig(const HostMemoryRig&) = delete;
  HostMemoryRig& operator=(const HostMemoryRig&) = delete;
  ~HostMemoryRig() { ::munmap(host, bytes); }

  /// The addresses stay reserved, so that nothing else comes to lie there.
  void take_host_memory_away() const { REQUIRE(::mprotect(host, bytes, PROT_NONE) == 0); }

  int* map(cl_mem data, cl_bool blocking, cl_map_flags flags) const {
    return static_cast<int*>(clEnqueueMapBuffer(queue, data, blocking, flags, 0, bytes, NO_EVENTS, nullptr));
  }

  void copy_to_result(cl_mem from) const { OK(clEnqueueCopyBuffer(queue, from, result, 0, 0, bytes, NO_EVENTS)); }

  size_t count;
  size_t bytes = count * sizeof(int);
  int* host = static_cast<int*>(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  cl_mem result = buffer(Ints(count));
};

}  // namespace

TEST_CASE("the driver is done with a program's memory when the program may free it") {
  HostMemoryRig rig(GENERATE(1024U, 1U << 21U));
  cl_command_queue queue = rig.queue;
  cl_mem data = clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, rig.bytes, rig.host, nullptr);
  Ints expected = counting(rig.count);

  SECTION("after an unmap, even one that waits for a user event") {
    cl_event gate = rig.user_event();
    const bool gated = GENERATE(false, true);
    rig.map(data, CL_TRUE, CL_MAP_WRITE)[5] = expected[5] = -1;
    OK(clEnqueueUnmapMemObject(queue, data, rig.host, gated ? 1 : 0, gated ? &gate : nullptr, nullptr));
    rig.take_host_memory_away();
    rig.copy_to_result(data);
    OK(clReleaseMemObject(data));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
  }
  SECTION("after the release of a buffer whose map has not ended") {
    rig.add(queue, data, 1);
    expected = counting(rig.count, 1);
    OK(clEnqueueUnmapMemObject(queue, data, rig.map(data, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE), NO_EVENTS));
    rig.copy_to_result(data);
    OK(clReleaseMemObject(data));
    rig.take_host_memory_away();
  }
  SECTION("after the release of a buffer whose mapping a read is filling") {
    expected = counting(rig.count, 3);
    int* mapped = rig.map(data, CL_TRUE, CL_MAP_WRITE);
    OK(clEnqueueReadBuffer(queue, rig.buffer(expected), CL_FALSE, 0, rig.bytes, mapped, NO_EVENTS));
    OK(clEnqueueUnmapMemObject(queue, data, mapped, NO_EVENTS));
    rig.copy_to_result(data);
    OK(clReleaseMemObject(data));
    rig.take_host_memory_away();
  }
  SECTION("after the release of a buffer whose first use waits for a user event") {
    cl_event gate = rig.user_event();
    OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr));
    rig.copy_to_result(data);
    OK(clReleaseMemObject(data));
    rig.take_host_memory_away();
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
  }
  SECTION("after the release of a queue with a write in it") {
    OK(clReleaseMemObject(data));
    cl_command_queue own = clCreateCommandQueue(rig.context, rig.devices[0], 0, nullptr);
    OK(clEnqueueWriteBuffer(own, rig.result, CL_FALSE, 0, rig.bytes, rig.host, NO_EVENTS));
    OK(clReleaseCommandQueue(own));
    rig.take_host_memory_away();
  }
  SECTION("and keeps its own for a write from a mapping whose buffer is released") {
    OK(clReleaseMemObject(data));
    cl_mem staging = clCreateBuffer(rig.context, CL_MEM_COPY_HOST_PTR, rig.bytes, rig.host, nullptr);
    int* mapped = rig.map(staging, CL_TRUE, CL_MAP_READ);
    cl_event gate = rig.user_event();
    OK(clEnqueueWriteBuffer(queue, rig.result, CL_FALSE, 0, rig.bytes, mapped, 1, &gate, nullptr));
    OK(clEnqueueUnmapMemObject(queue, staging, mapped, NO_EVENTS));
    OK(clReleaseMemObject(staging));
    rig.buffer(Ints(rig.count, -1));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
  }
  CHECK((rig.read(rig.result) == expected));
}
