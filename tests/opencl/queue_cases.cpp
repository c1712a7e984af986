// Queues that start with no memory in common have a session each, and must merge without a trace.

#include "tests/opencl/rig.hpp"

TEST_CASE_METHOD(Rig, "queues that were apart come to share a buffer, and each keeps its order") {
  const bool first_takes = GENERATE(false, true);
  constexpr size_t count = 100'000;
  const std::array queues{queue, new_queue(0), new_queue(0)};
  const std::array data{buffer(counting(count)), buffer(counting(count)), buffer(counting(count))};
  std::array<cl_event, 3> done{};
  for (int i = 0; i < 3; ++i) done.at(i) = add(queues.at(i), data.at(i), i + 1);

  const size_t taker = first_takes ? 0 : 2;
  const size_t giver = 2 - taker;
  Ints before(count);
  cl_event last = nullptr;
  OK(clEnqueueReadBuffer(queues[taker], data[taker], CL_FALSE, 0, 4 * count, before.data(), NO_EVENTS));
  OK(clEnqueueCopyBuffer(queues[taker], data[giver], data[taker], 0, 0, 4 * count, 1, &done[giver], &last));
  OK(clWaitForEvents(1, &last));
  OK(clReleaseEvent(last));
  CHECK(before == counting(count, static_cast<int>(taker) + 1));
  add(queues[1], data[1], 10, {add(queues[giver], data[taker], 100)});
  CHECK(read(data[1], queues[1]) == counting(count, 12));
  CHECK(read(data[taker], queues[1]) == counting(count, static_cast<int>(giver) + 101));
  CHECK(read(data[1], other_queue) == counting(count, 12));
  CHECK(reports().empty());
}

TEST_CASE_METHOD(Rig, "a command that is held while its queue merges runs on the current bytes") {
  cl_command_queue second = new_queue(0);
  cl_mem data = buffer({1});
  add(queue, buffer({0}), 1);
  cl_event gate = user_event();
  cl_event started = add(second, data, 10);
  add(second, data, 100, {gate});
  cl_event passed = add(queue, data, 1000, {started});
  add(second, data, 10'000);
  OK(clWaitForEvents(1, &passed));
  CHECK(read(data) == Ints{1011});
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(read(data, second) == Ints{11'111});
  CHECK(read(data) == Ints{11'111});
}

TEST_CASE_METHOD(Rig, "an image passes between queues that were apart") {
  cl_command_queue second = new_queue(0);
  add(queue, buffer({0}), 1);
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const Triple size{301, 203, 1};
  cl_mem picture = make(clReleaseMemObject, clCreateImage2D, context, 0, &format, size[0], size[1], 0, nullptr);
  const Ints sent = counting(size[0] * size[1]);
  Ints got(sent.size());
  OK(clEnqueueWriteImage(second, picture, CL_TRUE, Triple{}.data(), size.data(), 0, 0, sent.data(), NO_EVENTS));
  OK(clEnqueueReadImage(queue, picture, CL_TRUE, Triple{}.data(), size.data(), 0, 0, got.data(), NO_EVENTS));
  CHECK(got == sent);
}

TEST_CASE_METHOD(Rig, "threads with a queue each start apart and pass their buffers on") {
  constexpr int workers = 6;
  std::vector<cl_command_queue> queues;
  std::vector<cl_mem> data;
  std::vector<cl_kernel> adders;
  for (int i = 0; i < workers; ++i) {
    queues.push_back(new_queue(0));
    data.push_back(buffer({i}));
    adders.push_back(kernel("add"));
    OK(clSetKernelArg(adders.back(), 1, sizeof i, &i));
  }
  for (int round = 0; round < workers; ++round) {
    std::vector<std::jthread> threads;
    for (int i = 0; i < workers; ++i) {
      bind(adders[i], 0, data[(i + round) % workers]);
      threads.emplace_back([&, i] {
        for (int repeat = 0; repeat < 10; ++repeat) clEnqueueTask(queues[i], adders[i], NO_EVENTS);
        clFinish(queues[i]);
      });
    }
  }
  for (int i = 0; i < workers; ++i) CHECK(read(data[i]) == Ints{i + 10 * (1 + 2 + 3 + 4 + 5)});
}

TEST_CASE_METHOD(Rig, "after a small blocking write, its memory is free and all before it has ended") {
  cl_mem data = buffer({1});
  cl_mem other = buffer({0});
  cl_event earlier = add(queue, data, 10);
  int value = 5;
  OK(clEnqueueWriteBuffer(queue, other, CL_TRUE, 0, sizeof value, &value, NO_EVENTS));
  value = 6;
  cl_int status = CL_QUEUED;
  OK(clGetEventInfo(earlier, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr));
  CHECK(status == CL_COMPLETE);
  CHECK(read(other, other_queue) == Ints{5});

  int seen = 0;
  OK(clEnqueueReadBuffer(queue, data, CL_FALSE, 0, sizeof seen, &seen, NO_EVENTS));
  OK(clEnqueueWriteBuffer(queue, other, CL_TRUE, 0, sizeof value, &value, NO_EVENTS));
  CHECK(seen == 11);
  CHECK(read(other) == Ints{6});
}

TEST_CASE_METHOD(Rig, "no queue overtakes a small blocking write that had to move its buffer") {
  const bool on_other_device = GENERATE(false, true);
  cl_command_queue second = on_other_device ? other_queue : new_queue(0);
  cl_mem data = buffer({1, 2});
  add(queue, data, 10);
  add(second, buffer({0}), 1);
  OK(clFinish(queue));
  OK(clFinish(second));
  const int value = 5;
  OK(clEnqueueWriteBuffer(second, data, CL_TRUE, 0, sizeof value, &value, NO_EVENTS));
  CHECK(read(data) == Ints{5, 12});
}
