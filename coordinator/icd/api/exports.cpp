// What the loader looks for by name. Everything else it reaches through the table.

#include "coordinator/icd/api/entry.hpp"
#include "coordinator/icd/api/listing.hpp"

namespace clpool::icd {
namespace {

/// The exported function's address would not do: it may resolve to another driver's function of that name.
cl_int CL_API_CALL platforms_for_loader(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  return list_platform_once(__builtin_return_address(0), room, platforms, count);
}

void* CL_API_CALL extension_function(const char* name) {
  const std::string_view wanted = name != nullptr ? name : "";
  if (wanted == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(platforms_for_loader);
  if (wanted == "clGetPlatformInfo") return reinterpret_cast<void*>(dispatch_table().clGetPlatformInfo);
  return nullptr;
}

}  // namespace

const cl_icd_dispatch& dispatch_table() {
  static const cl_icd_dispatch table = [] {
    cl_icd_dispatch made{};
    for (const auto add : {add_platform_calls, add_device_calls, add_context_calls, add_queue_calls, add_event_calls,
                           add_memory_calls, add_image_calls, add_sampler_calls, add_transfer_calls,
                           add_image_transfer_calls, add_program_calls, add_kernel_calls, add_absent_calls})
      add(made);
    made.clGetExtensionFunctionAddress = extension_function;
    made.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id, const char* name) {
      return extension_function(name);
    };
    trace_calls(made);
    return made;
  }();
  return table;
}

}  // namespace clpool::icd

extern "C" {

cl_int CL_API_CALL clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  return clpool::icd::list_platform_once(__builtin_return_address(0), room, platforms, count);
}

cl_int CL_API_CALL clGetPlatformInfo(cl_platform_id platform, cl_platform_info query, size_t room, void* value,
                                     size_t* size) {
  return clpool::icd::dispatch_table().clGetPlatformInfo(platform, query, room, value, size);
}

void* CL_API_CALL clGetExtensionFunctionAddress(const char* name) { return clpool::icd::extension_function(name); }
}
