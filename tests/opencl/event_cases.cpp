#include <atomic>

#include "tests/opencl/rig.hpp"

TEST_CASE_METHOD(Rig, "a user event holds its queue and no other") {
  cl_mem data = buffer({1});
  cl_event gate = user_event();
  cl_event held = add(queue, data, 10, {gate});
  cl_event behind = add(queue, data, 100);
  int word = 0;
  CHECK(clEnqueueReadBuffer(queue, data, CL_FALSE, 4, 4, &word, NO_EVENTS) == CL_INVALID_VALUE);
  CHECK(clEnqueueCopyBuffer(queue, data, data, 0, 0, 4, NO_EVENTS) == CL_MEM_COPY_OVERLAP);
  CHECK(read(data, new_queue(0)) == Ints{1});
  CHECK(state_of(held) > CL_RUNNING);
  CHECK(state_of(behind) > CL_RUNNING);
  const std::jthread opener([gate] { clSetUserEventStatus(gate, CL_COMPLETE); });
  CHECK(read(data) == Ints{111});
  CHECK(state_of(behind) == CL_COMPLETE);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE) == CL_INVALID_OPERATION);
  CHECK(clSetUserEventStatus(held, CL_COMPLETE) == CL_INVALID_EVENT);
}

TEST_CASE_METHOD(Rig, "a failed user event ends the commands that wait for it") {
  cl_mem data = buffer({1});
  cl_event gate = user_event();
  cl_event second = add(other_queue, data, 100, {add(queue, data, 10, {gate})});
  CHECK(clSetUserEventStatus(gate, CL_RUNNING) == CL_INVALID_VALUE);
  OK(clSetUserEventStatus(gate, -1));
  CHECK(clWaitForEvents(1, &second) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  CHECK(state_of(second) < 0);
  int word = 0;
  CHECK(clEnqueueReadBuffer(queue, data, CL_TRUE, 0, 4, &word, 1, &gate, nullptr) ==
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  CHECK(read(data) == Ints{1});
}

TEST_CASE_METHOD(Rig, "an out-of-order queue passes a held command, up to a barrier") {
  cl_command_queue loose = new_queue(0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_mem data = buffer({0});
  cl_event gate = user_event();
  add(loose, data, 1, {gate});
  cl_event passing = add(loose, data, 10);
  OK(clEnqueueBarrierWithWaitList(loose, NO_EVENTS));
  add(loose, data, 100);
  OK(clWaitForEvents(1, &passing));
  CHECK(read(data) == Ints{10});
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clFinish(loose));
  CHECK(read(data) == Ints{111});
}

TEST_CASE_METHOD(Rig, "polling and callbacks make progress with no flush") {
  cl_mem data = buffer({0});
  cl_event polled = add(queue, data, 1);
  CHECK(eventually([&] { return state_of(polled) == CL_COMPLETE; }));

  // The first callback lets the second command go.
  cl_event gate = user_event();
  const auto open = [](cl_event, cl_int status, void* user) {
    clSetUserEventStatus(static_cast<cl_event>(user), status);
  };
  const auto count = [](cl_event, cl_int status, void* sum) { *static_cast<std::atomic<int>*>(sum) += status + 10; };
  std::atomic<int> sum = 0;
  cl_event second = add(other_queue, data, 1, {gate});
  for (const cl_int status : {CL_SUBMITTED, CL_RUNNING, CL_COMPLETE})
    OK(clSetEventCallback(second, status, count, &sum));
  OK(clSetEventCallback(add(queue, data, 1), CL_COMPLETE, open, gate));
  CHECK(eventually([&] { return sum == 33; }));
  CHECK(read(data) == Ints{3});
  CHECK(clSetEventCallback(second, CL_QUEUED, count, &sum) == CL_INVALID_VALUE);
}

TEST_CASE_METHOD(Rig, "profiling times are in order") {
  cl_command_queue timed = new_queue(0, CL_QUEUE_PROFILING_ENABLE);
  cl_mem data = buffer(counting(1000));
  std::array events{add(timed, data, 1), add(timed, data, 1), cl_event{}};
  OK(clEnqueueMarker(timed, &events[2]));
  OK(clWaitForEvents(events.size(), events.data()));
  cl_ulong last_end = 1;
  for (cl_event event : events) {
    const auto time = [&](cl_profiling_info which) { return query<cl_ulong>(clGetEventProfilingInfo, event, which); };
    CHECK(time(CL_PROFILING_COMMAND_QUEUED) <= time(CL_PROFILING_COMMAND_SUBMIT));
    CHECK(time(CL_PROFILING_COMMAND_SUBMIT) <= time(CL_PROFILING_COMMAND_START));
    CHECK(time(CL_PROFILING_COMMAND_START) <= time(CL_PROFILING_COMMAND_END));
    CHECK(std::exchange(last_end, time(CL_PROFILING_COMMAND_END)) <= time(CL_PROFILING_COMMAND_START));
  }
  CHECK(query<cl_command_type>(clGetEventInfo, events[2], CL_EVENT_COMMAND_TYPE) == CL_COMMAND_MARKER);
  OK(clReleaseEvent(events[2]));
  cl_event plain = add(queue, data, 1);
  OK(clFinish(queue));
  CHECK(clGetEventProfilingInfo(plain, CL_PROFILING_COMMAND_END, sizeof last_end, &last_end, nullptr) ==
        CL_PROFILING_INFO_NOT_AVAILABLE);
}

TEST_CASE_METHOD(Rig, "threads share a context, its queues and a program") {
  constexpr int rounds = 200;
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  for (int amount = 1; amount <= 6; ++amount) {
    cl_kernel own = kernel("add");
    cl_mem data = buffer({0});
    bind(own, 0, data);
    OK(clSetKernelArg(own, 1, sizeof amount, &amount));
    threads.emplace_back([&, own, data, amount] {
      for (int round = 1; round <= rounds; ++round) {
        cl_command_queue on = round % 10 == 0 ? other_queue : queue;
        cl_event event = nullptr;
        int sum = 0;
        const bool failed = clEnqueueTask(on, own, 0, nullptr, &event) != CL_SUCCESS ||
                            clEnqueueReadBuffer(queue, data, CL_TRUE, 0, 4, &sum, 1, &event, nullptr) != CL_SUCCESS ||
                            clReleaseEvent(event) != CL_SUCCESS;
        wrong += failed || sum != round * amount ? 1 : 0;
      }
    });
  }
  threads.clear();
  CHECK(wrong == 0);
}
