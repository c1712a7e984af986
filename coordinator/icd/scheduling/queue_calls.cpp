#include "coordinator/icd/scheduling/queue.hpp"

namespace clpool::icd {
namespace {

cl_command_queue create_queue(cl_context handle, cl_device_id device, cl_command_queue_properties properties) {
  Context& context = Context::from(handle);
  Stream& stream = context.stream_of(device);
  const auto others = properties & ~CommandQueue::supported_properties;
  require((others & ~cl_bitfield{CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT}) == 0, CL_INVALID_VALUE);
  require(others == 0, CL_INVALID_QUEUE_PROPERTIES);
  return std::make_shared<CommandQueue>(context, stream, properties)->hand_out();
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                              const cl_queue_properties* properties) {
  auto words = property_list(properties);
  cl_command_queue_properties flags = 0;
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    require(words[i] == CL_QUEUE_PROPERTIES,
            words[i] == CL_QUEUE_SIZE ? CL_INVALID_QUEUE_PROPERTIES : CL_INVALID_VALUE);
    flags = words[i + 1];
  }
  cl_command_queue queue = create_queue(context, device, flags);
  CommandQueue::from(queue).property_words = std::move(words);
  return queue;
}

void flush_queue(cl_command_queue handle) {
  const CommandQueue& queue = CommandQueue::from(handle);
  queue.flush();
  require(queue.first_stream.failure() == CL_SUCCESS, queue.first_stream.failure());
}

void finish_queue(cl_command_queue handle) { CommandQueue::from(handle).finish(); }

Info queue_info(cl_command_queue handle, cl_command_queue_info query) {
  const CommandQueue& queue = CommandQueue::from(handle);
  switch (query) {
    case CL_QUEUE_CONTEXT:
      return info<cl_context>(queue.context.get());
    case CL_QUEUE_DEVICE:
      return info<cl_device_id>(&queue.first_stream.device);
    case CL_QUEUE_REFERENCE_COUNT:
      return queue.reference_count();
    case CL_QUEUE_PROPERTIES:
      return info<cl_command_queue_properties>(queue.properties);
    case CL_QUEUE_PROPERTIES_ARRAY:
      return info_array(queue.property_words);
    case CL_QUEUE_DEVICE_DEFAULT:
      return info<cl_command_queue>(nullptr);
    default:
      throw Status{query == CL_QUEUE_SIZE ? CL_INVALID_COMMAND_QUEUE : CL_INVALID_VALUE};
  }
}

template <cl_command_type type>
void enqueue_point(cl_command_queue queue, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue::from(queue).enqueue({type, {count, waits, made}});
}

void enqueue_marker(cl_command_queue queue, cl_event* made) {
  require(made != nullptr, CL_INVALID_VALUE);
  enqueue_point<CL_COMMAND_MARKER>(queue, 0, nullptr, made);
}

void enqueue_barrier(cl_command_queue queue) { enqueue_point<CL_COMMAND_BARRIER>(queue, 0, nullptr, nullptr); }

void enqueue_wait(cl_command_queue queue, cl_uint count, const cl_event* waits) {
  require(count > 0 && waits != nullptr, CL_INVALID_VALUE);
  for (cl_event event : std::span(waits, count)) EventObject::from(event);
  enqueue_point<CL_COMMAND_BARRIER>(queue, count, waits, nullptr);
}

}  // namespace

void add_queue_calls(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = Entry<create_queue>::make;
  table.clCreateCommandQueueWithProperties = Entry<create_queue_with_properties>::make;
  table.clRetainCommandQueue = Entry<CommandQueue::retain>::act;
  table.clReleaseCommandQueue = Entry<CommandQueue::release>::act;
  table.clGetCommandQueueInfo = Entry<queue_info>::query;
  table.clFlush = Entry<flush_queue>::act;
  table.clFinish = Entry<finish_queue>::act;
  table.clEnqueueMarkerWithWaitList = Entry<enqueue_point<CL_COMMAND_MARKER>>::act;
  table.clEnqueueBarrierWithWaitList = Entry<enqueue_point<CL_COMMAND_BARRIER>>::act;
  table.clEnqueueMarker = Entry<enqueue_marker>::act;
  table.clEnqueueBarrier = Entry<enqueue_barrier>::act;
  table.clEnqueueWaitForEvents = Entry<enqueue_wait>::act;
}

}  // namespace clpool::icd
