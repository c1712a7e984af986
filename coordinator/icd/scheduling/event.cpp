#include "coordinator/icd/scheduling/queue.hpp"
#include "coordinator/icd/scheduling/tender.hpp"

namespace clpool::icd {
namespace {

struct EventsWithCallbacks : std::vector<std::shared_ptr<EventObject>> {};

/// True if the event has come far enough for the callback.
bool call_if_due(EventObject& event, const EventObject::Callback& callback) {
  if (event.status() > callback.at) return false;
  call_back([callback, kept = event.shared_from_this(), status = event.status() < 0 ? event.status() : callback.at] {
    callback.function(kept.get(), status, callback.data);
  });
  return true;
}

cl_event create_user_event(cl_context context) {
  const auto event = std::make_shared<EventObject>();
  event->context = Context::from(context).shared_from_this();
  return event->hand_out();
}

void set_user_event(cl_event handle, cl_int status) {
  EventObject& event = EventObject::from(handle);
  require(!event.queue, CL_INVALID_EVENT);
  require(status <= CL_COMPLETE, CL_INVALID_VALUE);
  require(event.own_status > CL_COMPLETE, CL_INVALID_OPERATION);
  event.own_status = status;
  CommandQueue::issue_held();
  announce_change();
  if (!per_process<EventsWithCallbacks>().empty()) wake_tender();
}

void wait_for_events(cl_uint count, const cl_event* handles) {
  require(count > 0 && handles != nullptr, CL_INVALID_VALUE);
  std::vector<std::shared_ptr<EventObject>> events;
  for (cl_event handle : std::span(handles, count)) {
    events.push_back(EventObject::from(handle).shared_from_this());
    require(events.back()->context == events.front()->context, CL_INVALID_CONTEXT);
  }
  for (const auto& event : events) {
    if (event->status() == CL_QUEUED) event->queue->flush();
  }
  const auto failures = std::ranges::count_if(events, [](const auto& event) { return event->wait() < 0; });
  require(failures == 0, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

void add_event_callback(cl_event handle, cl_int at, void(CL_CALLBACK* function)(cl_event, cl_int, void*), void* data) {
  EventObject& event = EventObject::from(handle);
  require(function != nullptr && (at == CL_SUBMITTED || at == CL_RUNNING || at == CL_COMPLETE), CL_INVALID_VALUE);
  const EventObject::Callback callback{at, function, data};
  if (event.batch) event.batch->stream->watch(*event.batch);
  if (call_if_due(event, callback)) return;
  if (event.callbacks.empty()) per_process<EventsWithCallbacks>().push_back(event.shared_from_this());
  event.callbacks.push_back(callback);
}

/// For a program that polls.
cl_int fresh_status(const EventObject& event) {
  if (event.batch) event.batch->stream->poll(*event.batch);
  return event.status();
}

Info event_info(cl_event handle, cl_event_info query) {
  const EventObject& event = EventObject::from(handle);
  switch (query) {
    case CL_EVENT_COMMAND_QUEUE:
      return info<cl_command_queue>(event.queue.get());
    case CL_EVENT_CONTEXT:
      return info<cl_context>(event.context.get());
    case CL_EVENT_COMMAND_TYPE:
      return info<cl_command_type>(event.type);
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
      return info<cl_int>(fresh_status(event));
    case CL_EVENT_REFERENCE_COUNT:
      return event.reference_count();
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

Info profiling_info(cl_event handle, cl_profiling_info query) {
  const EventObject& event = EventObject::from(handle);
  require(event.queue && event.queue->profiles() && fresh_status(event) == CL_COMPLETE,
          CL_PROFILING_INFO_NOT_AVAILABLE);
  const Timing& timing = event.batch->timings.at(event.command);
  switch (query) {
    case CL_PROFILING_COMMAND_QUEUED:
      return info<cl_ulong>(event.queued);
    case CL_PROFILING_COMMAND_SUBMIT:
      return info<cl_ulong>(event.batch->submitted);
    case CL_PROFILING_COMMAND_START:
      return info<cl_ulong>(timing.start.count());
    case CL_PROFILING_COMMAND_END:
    case CL_PROFILING_COMMAND_COMPLETE:
      return info<cl_ulong>(timing.end.count());
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

}  // namespace

cl_int EventObject::wait() const {
  while (!batch && own_status > CL_COMPLETE) await_change();
  if (batch) batch->stream->wait(batch);
  return status();
}

void EventObject::run_callbacks() {
  std::erase_if(per_process<EventsWithCallbacks>(), [](const std::shared_ptr<EventObject>& event) {
    if (event->batch) event->batch->stream->watch(*event->batch);
    std::erase_if(event->callbacks, [&](const Callback& callback) { return call_if_due(*event, callback); });
    return event->callbacks.empty();
  });
}

void add_event_calls(cl_icd_dispatch& table) {
  table.clCreateUserEvent = Entry<create_user_event>::make;
  table.clSetUserEventStatus = Entry<set_user_event>::act;
  table.clRetainEvent = Entry<EventObject::retain>::act;
  table.clReleaseEvent = Entry<EventObject::release>::act;
  table.clWaitForEvents = Entry<wait_for_events>::act;
  table.clSetEventCallback = Entry<add_event_callback>::act;
  table.clGetEventInfo = Entry<event_info>::query;
  table.clGetEventProfilingInfo = Entry<profiling_info>::query;
}

}  // namespace clpool::icd
