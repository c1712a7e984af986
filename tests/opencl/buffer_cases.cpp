#include <algorithm>

#include "tests/opencl/rig.hpp"

TEST_CASE_METHOD(Rig, "a buffer's flags, size and ranges give the specification's errors") {
  int word = 0;
  const auto create = [&](cl_mem_flags flags, size_t size, void* host) {
    return status_of(clCreateBuffer, context, flags, size, host);
  };
  CHECK(create(0, 0, nullptr) == CL_INVALID_BUFFER_SIZE);
  CHECK(create(0, size_t{1} << 60U, nullptr) == CL_INVALID_BUFFER_SIZE);
  CHECK(create(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, nullptr) == CL_INVALID_VALUE);
  CHECK(create(CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, 4, &word) == CL_INVALID_VALUE);
  CHECK(create(CL_MEM_COPY_HOST_PTR, 4, nullptr) == CL_INVALID_HOST_PTR);
  CHECK(create(0, 4, &word) == CL_INVALID_HOST_PTR);

  cl_mem data = buffer(counting(8));
  CHECK(clEnqueueReadBuffer(queue, data, CL_TRUE, 30, 4, &word, NO_EVENTS) == CL_INVALID_VALUE);
  CHECK(clEnqueueWriteBuffer(queue, data, CL_TRUE, SIZE_MAX, 4, &word, NO_EVENTS) == CL_INVALID_VALUE);
  CHECK(clEnqueueReadBuffer(queue, data, CL_TRUE, 0, 4, nullptr, NO_EVENTS) == CL_INVALID_VALUE);
  CHECK(clEnqueueReadBuffer(queue, data, CL_TRUE, 0, 4, &word, 1, nullptr, nullptr) == CL_INVALID_EVENT_WAIT_LIST);
  CHECK(clEnqueueReadBuffer(queue, reinterpret_cast<cl_mem>(queue), CL_TRUE, 0, 4, &word, NO_EVENTS) ==
        CL_INVALID_MEM_OBJECT);
  CHECK(clEnqueueCopyBuffer(queue, data, data, 0, 4, 8, NO_EVENTS) == CL_MEM_COPY_OVERLAP);
  CHECK(clEnqueueFillBuffer(queue, data, &word, 3, 0, 6, NO_EVENTS) == CL_INVALID_VALUE);
  CHECK(clEnqueueFillBuffer(queue, data, &word, 4, 2, 4, NO_EVENTS) == CL_INVALID_VALUE);
  CHECK(clEnqueueUnmapMemObject(queue, data, &word, NO_EVENTS) == CL_INVALID_VALUE);
  CHECK(clEnqueueWriteBuffer(queue, buffer({1}, CL_MEM_HOST_READ_ONLY), CL_TRUE, 0, 4, &word, NO_EVENTS) ==
        CL_INVALID_OPERATION);
  CHECK(clEnqueueReadBuffer(Rig().queue, data, CL_TRUE, 0, 4, &word, NO_EVENTS) == CL_INVALID_CONTEXT);
  CHECK(read(data) == counting(8));
}

TEST_CASE_METHOD(Rig, "fills, copies and empty transfers touch only their range") {
  cl_mem data = buffer(counting(8));
  const std::array pattern{7, 9};
  OK(clEnqueueFillBuffer(queue, data, pattern.data(), 8, 8, 16, NO_EVENTS));
  OK(clEnqueueCopyBuffer(queue, data, data, 24, 0, 4, NO_EVENTS));
  OK(clEnqueueCopyBuffer(queue, data, data, 0, 4, 0, NO_EVENTS));
  OK(clEnqueueWriteBuffer(queue, data, CL_TRUE, 4, 0, pattern.data(), NO_EVENTS));
  OK(clEnqueueFillBuffer(queue, data, pattern.data(), 4, 0, 0, NO_EVENTS));
  CHECK(read(data) == Ints{6, 1, 7, 9, 7, 9, 6, 7});
}

TEST_CASE_METHOD(Rig, "rectangles follow both sides' origins and pitches") {
  cl_mem data = buffer(Ints(12));
  const Ints host = counting(9, 1);
  const Triple zero{};
  const Triple inner{4, 1, 0};
  const Triple two_by_two{8, 2, 1};
  OK(clEnqueueWriteBufferRect(queue, data, CL_FALSE, inner.data(), inner.data(), two_by_two.data(), 16, 0, 12, 0,
                              host.data(), NO_EVENTS));
  CHECK(read(data) == Ints{0, 0, 0, 0, 0, 5, 6, 0, 0, 8, 9, 0});
  cl_mem packed = buffer(Ints(4));
  OK(clEnqueueCopyBufferRect(queue, data, packed, inner.data(), zero.data(), two_by_two.data(), 16, 0, 0, 0,
                             NO_EVENTS));
  Ints back(6, -1);
  OK(clEnqueueReadBufferRect(other_queue, packed, CL_TRUE, zero.data(), zero.data(), two_by_two.data(), 0, 0, 12, 0,
                             back.data(), NO_EVENTS));
  CHECK(back == Ints{5, 6, -1, 8, 9, -1});
  CHECK(clEnqueueReadBufferRect(queue, packed, CL_TRUE, inner.data(), zero.data(), two_by_two.data(), 0, 0, 0, 0,
                                back.data(), NO_EVENTS) == CL_INVALID_VALUE);
  CHECK(clEnqueueCopyBufferRect(queue, data, data, zero.data(), inner.data(), two_by_two.data(), 16, 0, 16, 0,
                                NO_EVENTS) == CL_MEM_COPY_OVERLAP);
}

TEST_CASE_METHOD(Rig, "a mapping shows the buffer, and unmapping stores what was written") {
  Ints host = counting(100'000);
  const bool uses_host = GENERATE(true, false);
  const size_t bytes = host.size() * sizeof(int);
  cl_mem data = uses_host ? make(clReleaseMemObject, clCreateBuffer, context, CL_MEM_USE_HOST_PTR, bytes, host.data())
                          : buffer(host, CL_MEM_ALLOC_HOST_PTR);
  const auto map = [&](cl_map_flags flags, size_t offset, size_t size) {
    return static_cast<int*>(clEnqueueMapBuffer(queue, data, CL_TRUE, flags, offset, size, NO_EVENTS, nullptr));
  };
  add(queue, data, 1);
  int* mapped = map(CL_MAP_READ | CL_MAP_WRITE, 4, bytes - 4);
  REQUIRE(mapped != nullptr);
  CHECK((mapped == &host[1]) == uses_host);
  CHECK(query<cl_uint>(clGetMemObjectInfo, data, CL_MEM_MAP_COUNT) == 1);
  Ints expected = counting(host.size(), 1);
  CHECK(std::equal(expected.begin() + 1, expected.end(), mapped));
  expected[6] = mapped[5] = -5;
  OK(clEnqueueUnmapMemObject(queue, data, mapped, NO_EVENTS));
  mapped = map(CL_MAP_WRITE_INVALIDATE_REGION, 0, 4);
  expected[0] = mapped[0] = -1;
  OK(clEnqueueUnmapMemObject(queue, data, mapped, NO_EVENTS));
  CHECK((read(data) == expected));
}

TEST_CASE_METHOD(Rig, "two devices share a buffer, each through a sub-buffer") {
  cl_mem data = buffer(counting(2048));
  const cl_buffer_region misaligned{4, 4};
  const cl_buffer_region outside{4096, 8192};
  CHECK(status_of(clCreateSubBuffer, data, 0, CL_BUFFER_CREATE_TYPE_REGION, &misaligned) ==
        CL_MISALIGNED_SUB_BUFFER_OFFSET);
  CHECK(status_of(clCreateSubBuffer, data, 0, CL_BUFFER_CREATE_TYPE_REGION, &outside) == CL_INVALID_VALUE);
  cl_mem front = part(data, {0, 4096});
  cl_mem back = part(data, {4096, 4096});
  CHECK(query<cl_mem>(clGetMemObjectInfo, back, CL_MEM_ASSOCIATED_MEMOBJECT) == data);
  for (int round = 0; round < 20; ++round) {
    add(queue, front, 1);
    add(other_queue, back, 1);
  }
  OK(clFinish(other_queue));
  CHECK(read(data) == counting(2048, 20));
}

TEST_CASE_METHOD(Rig, "contents follow events and migrations from device to device") {
  cl_mem data = buffer(counting(100'000));
  cl_event last = add(queue, data, 1);
  for (int round = 0; round < 6; ++round) last = add(round % 2 == 0 ? other_queue : queue, data, 10, {last});
  OK(clEnqueueMigrateMemObjects(other_queue, 1, &data, 0, 1, &last, nullptr));
  CHECK((read(data, other_queue) == counting(100'000, 61)));
  CHECK(clEnqueueMigrateMemObjects(queue, 1, &data, 64, NO_EVENTS) == CL_INVALID_VALUE);
}

TEST_CASE_METHOD(Rig, "a buffer ends with its last reference, though a kernel names it") {
  static Ints order;
  cl_mem data = clCreateBuffer(context, 0, 4, nullptr, nullptr);
  bind(kernel("peek"), 0, data);
  OK(clSetMemObjectDestructorCallback(data, [](cl_mem, void*) { order.push_back(1); }, nullptr));
  OK(clSetMemObjectDestructorCallback(data, [](cl_mem, void*) { order.push_back(2); }, nullptr));
  OK(clRetainMemObject(data));
  OK(clReleaseMemObject(data));
  CHECK(order.empty());
  OK(clReleaseMemObject(data));
  CHECK(order == Ints{2, 1});
}
