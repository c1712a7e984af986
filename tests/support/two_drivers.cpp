// Preloaded, this stands in for the OpenCL loader, as far as listing devices goes. $STAND_IN_DRIVERS has a line for
// each GPU: "PLATFORM NAME VENDOR_ID QUERY DOMAIN BUS DEVICE FUNCTION", in hexadecimal. QUERY is how the driver tells
// the address: khr, amd, nvidia or none. Every other question goes to the machine's first real device.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <sstream>
#include <string>
#include <vector>

namespace {

struct ListedGpu {
  std::string platform;
  std::string name;
  cl_uint vendor = 0;
  std::string query;
  cl_device_pci_bus_info_khr address{};
};

/// A device's handle points to its entry, and a platform's to that of its first device.
std::deque<ListedGpu>& listed_gpus() {
  static auto gpus = [] {
    std::deque<ListedGpu> read;
    std::istringstream words(std::getenv("STAND_IN_DRIVERS"));
    for (ListedGpu gpu; words >> std::hex >> gpu.platform >> gpu.name >> gpu.vendor >> gpu.query >>
                        gpu.address.pci_domain >> gpu.address.pci_bus >> gpu.address.pci_device >>
                        gpu.address.pci_function;)
      read.push_back(gpu);
    return read;
  }();
  return gpus;
}

cl_int give(const void* bytes, std::size_t size, void* value, std::size_t* value_size) {
  if (value != nullptr) std::memcpy(value, bytes, size);
  if (value_size != nullptr) *value_size = size;
  return CL_SUCCESS;
}

template <class Handle>
cl_int give_handles(const std::vector<ListedGpu*>& entries, cl_uint room, Handle* found, cl_uint* count) {
  for (std::size_t i = 0; i < std::min<std::size_t>(room, entries.size()); ++i)
    found[i] = reinterpret_cast<Handle>(entries[i]);
  if (count != nullptr) *count = entries.size();
  return CL_SUCCESS;
}

template <class Function>
Function* of_the_loader(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

cl_device_id real_device() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  of_the_loader<decltype(clGetPlatformIDs)>("clGetPlatformIDs")(1, &platform, nullptr);
  of_the_loader<decltype(clGetDeviceIDs)>("clGetDeviceIDs")(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  return device;
}

}  // namespace

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* found, cl_uint* count) {
  std::vector<ListedGpu*> firsts;
  for (auto& gpu : listed_gpus()) {
    if (firsts.empty() || firsts.back()->platform != gpu.platform) firsts.push_back(&gpu);
  }
  return give_handles(firsts, room, found, count);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info query, std::size_t /*room*/, void* value,
                         std::size_t* size) {
  const std::string text = query == CL_PLATFORM_NAME ? reinterpret_cast<ListedGpu*>(platform)->platform : "OpenCL 1.2 ";
  return give(text.c_str(), text.size() + 1, value, size);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type /*type*/, cl_uint room, cl_device_id* found,
                      cl_uint* count) {
  std::vector<ListedGpu*> own;
  for (auto& gpu : listed_gpus()) {
    if (gpu.platform == reinterpret_cast<ListedGpu*>(platform)->platform) own.push_back(&gpu);
  }
  return give_handles(own, room, found, count);
}

cl_int clRetainDevice(cl_device_id /*device*/) { return CL_SUCCESS; }
cl_int clReleaseDevice(cl_device_id /*device*/) { return CL_SUCCESS; }

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, std::size_t room, void* value, std::size_t* size) {
  const auto& gpu = *reinterpret_cast<ListedGpu*>(device);
  const auto& [domain, bus, slot, function] = gpu.address;
  const auto give_value = [&](auto answer) { return give(&answer, sizeof answer, value, size); };
  if (query == CL_DEVICE_NAME) return give(gpu.name.c_str(), gpu.name.size() + 1, value, size);
  if (query == CL_DEVICE_TYPE) return give_value(cl_device_type{CL_DEVICE_TYPE_GPU});
  if (query == CL_DEVICE_IMAGE_SUPPORT) return give_value(cl_bool{CL_FALSE});
  if (query == CL_DEVICE_VENDOR_ID) return give_value(gpu.vendor);
  if (query == CL_DEVICE_PCI_BUS_INFO_KHR) return gpu.query == "khr" ? give_value(gpu.address) : CL_INVALID_VALUE;
  if (query == CL_DEVICE_TOPOLOGY_AMD && gpu.query == "amd") {
    cl_device_topology_amd topology{};
    topology.pcie = {CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD,
                     {},
                     static_cast<cl_char>(bus),
                     static_cast<cl_char>(slot),
                     static_cast<cl_char>(function)};
    return give_value(topology);
  }
  if (query == 0x4008 && gpu.query == "nvidia") return give_value(bus);
  if (query == 0x4009 && gpu.query == "nvidia") return give_value(slot * 8 + function);
  if (query == 0x400a && gpu.query == "nvidia") return give_value(domain);
  return of_the_loader<decltype(clGetDeviceInfo)>(__func__)(real_device(), query, room, value, size);
}
