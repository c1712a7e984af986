#include "coordinator/icd/objects/context.hpp"

namespace clpool::icd {
namespace {

std::shared_ptr<Context> empty_context(const cl_context_properties* properties, Reporter::Callback callback,
                                       void* data) {
  require(callback != nullptr || data == nullptr, CL_INVALID_VALUE);
  auto context = std::make_shared<Context>();
  *context->reporter = Reporter(callback, data);
  const auto& list = context->properties = property_list(properties);
  std::set<cl_context_properties> seen;
  for (std::size_t i = 0; i + 1 < list.size(); i += 2) {
    require(list[i] == CL_CONTEXT_PLATFORM || list[i] == CL_CONTEXT_INTEROP_USER_SYNC, CL_INVALID_PROPERTY);
    require(seen.insert(list[i]).second, CL_INVALID_PROPERTY);
    if (list[i] == CL_CONTEXT_PLATFORM) Platform::from(reinterpret_cast<cl_platform_id>(list[i + 1]));
  }
  return context;
}

cl_context connect_context(Context& context, const std::vector<PoolDevice*>& devices) {
  try {
    for (PoolDevice* device : devices)
      context.streams.push_back(
          std::make_shared<Stream>(*device, device->connect(), context.streams.size(), context.reporter));
  } catch (const Error& error) {
    context.reporter->report(error.what());
    throw Status{CL_DEVICE_NOT_AVAILABLE};
  }
  return context.hand_out();
}

cl_context create_context(const cl_context_properties* properties, cl_uint count, const cl_device_id* handles,
                          Reporter::Callback callback, void* data) {
  require(count > 0 && handles != nullptr, CL_INVALID_VALUE);
  const auto context = empty_context(properties, callback, data);
  std::vector<PoolDevice*> devices;
  for (cl_device_id handle : std::span(handles, count)) {
    if (std::ranges::count(devices, handle) == 0) devices.push_back(&PoolDevice::from(handle));
  }
  return connect_context(*context, devices);
}

cl_context create_context_from_type(const cl_context_properties* properties, cl_device_type type,
                                    Reporter::Callback callback, void* data) {
  const auto context = empty_context(properties, callback, data);
  const auto devices = Platform::the().devices(type);
  require(!devices.empty(), CL_DEVICE_NOT_FOUND);
  return connect_context(*context, devices);
}

Info context_info(cl_context handle, cl_context_info query) {
  const Context& context = Context::from(handle);
  switch (query) {
    case CL_CONTEXT_REFERENCE_COUNT:
      return context.reference_count();
    case CL_CONTEXT_NUM_DEVICES:
      return info<cl_uint>(context.streams.size());
    case CL_CONTEXT_PROPERTIES:
      return info_array(context.properties);
    case CL_CONTEXT_DEVICES: {
      Info devices;
      for (const auto& stream : context.streams) devices += info<cl_device_id>(&stream->device);
      return devices;
    }
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

void add_context_farewell(cl_context handle, void(CL_CALLBACK* callback)(cl_context, void*), void* data) {
  Context::from(handle).farewells.add(callback, handle, data);
}

}  // namespace

Context::~Context() {
  reporter->forget_callback();
  // Not left to the streams, which the driver's thread keeps a while longer: the next context may come at once.
  for (Stream* stream : all_streams()) --stream->link->streams;
}

Stream& Context::stream_of(cl_device_id device) const {
  for (const auto& stream : streams) {
    if (&stream->device == device) return *stream;
  }
  throw Status{CL_INVALID_DEVICE};
}

Stream* Context::add_sibling(const Stream& first) try {
  auto link = first.device.connect();
  if (link->streams > 1) {
    --link->streams;
    return nullptr;
  }
  const std::size_t place = streams.size() + later_streams.size();
  return later_streams.emplace_back(std::make_shared<Stream>(first.device, std::move(link), place, reporter, &first))
      .get();
} catch (const Error&) {
  return nullptr;
}

std::vector<Stream*> Context::all_streams() const {
  std::vector<Stream*> all;
  for (const auto& stream : streams) all.append_range(stream->siblings());
  return all;
}

void Context::await_transfers(const HostSpan& memory) const {
  for (Stream* stream : all_streams()) {
    if (const auto batch = stream->last_transfer(memory)) stream->wait(batch);
  }
}

void add_context_calls(cl_icd_dispatch& table) {
  table.clCreateContext = Entry<create_context>::make;
  table.clCreateContextFromType = Entry<create_context_from_type>::make;
  table.clRetainContext = Entry<Context::retain>::act;
  table.clReleaseContext = Entry<Context::release>::act;
  table.clGetContextInfo = Entry<context_info>::query;
  table.clSetContextDestructorCallback = Entry<add_context_farewell>::act;
}

}  // namespace clpool::icd
