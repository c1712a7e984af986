// Preloaded, this gives every device NVIDIA's and AMD's queries. The answer to 0x4000 + n is 100 + n.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <dlfcn.h>

#include <string>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, std::size_t room, void* value, std::size_t* size) {
  const auto real = reinterpret_cast<decltype(&clGetDeviceInfo)>(::dlsym(RTLD_NEXT, __func__));
  std::string answer;
  if (query == CL_DEVICE_EXTENSIONS) {
    std::size_t length = 0;
    real(device, query, 0, nullptr, &length);
    answer.resize(length);
    real(device, query, length, answer.data(), nullptr);
    answer.insert(0, "cl_nv_device_attribute_query cl_nv_copy_opts cl_amd_device_attribute_query ");
  } else if (query >= 0x4000 && query < 0x4050) {
    answer.resize(query == CL_DEVICE_GLOBAL_FREE_MEMORY_AMD ? 2 * sizeof(std::size_t) : sizeof(cl_uint));
    answer[0] = static_cast<char>(100 + query - 0x4000);
  } else {
    return real(device, query, room, value, size);
  }
  if (value != nullptr) answer.copy(static_cast<char*>(value), room);
  if (size != nullptr) *size = answer.size();
  return CL_SUCCESS;
}
