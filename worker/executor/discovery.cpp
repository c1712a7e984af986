#include "worker/executor/discovery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <clpool/device_queries.hpp>
#include <cstdlib>
#include <optional>
#include <set>
#include <sstream>

#include "proto/owner.pb.h"
#include "worker/executor/hardware.hpp"

namespace clpool {
namespace {

std::optional<std::string> raw_property(const cl::Device& device, cl_device_info query) {
  std::size_t size = 0;
  if (clGetDeviceInfo(device(), query, 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string bytes(size, '\0');
  if (size > 0 && clGetDeviceInfo(device(), query, size, bytes.data(), nullptr) != CL_SUCCESS) return {};
  return bytes;
}

void describe_features(const cl::Device& device, wire::Device& out) {
  std::istringstream extensions(device.getInfo<CL_DEVICE_EXTENSIONS>());
  for (std::string extension; extensions >> extension;) out.add_extensions(extension);
  out.set_fp64(std::ranges::count(out.extensions(), "cl_khr_fp64") > 0);
  out.set_fp16(std::ranges::count(out.extensions(), "cl_khr_fp16") > 0);
  out.set_strict_floats((device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0);
  out.set_language_version(device.getInfo<CL_DEVICE_OPENCL_C_VERSION>());
  out.set_address_bits(device.getInfo<CL_DEVICE_ADDRESS_BITS>());
}

void describe_limits(const cl::Device& device, wire::Device& out) {
  out.set_compute_units(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
  out.set_clock_mhz(device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>());
  out.set_memory(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>());
  out.set_max_allocation(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>());
  out.set_local_memory(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>());
  out.set_constant_memory(device.getInfo<CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE>());
  out.set_max_parameter_size(device.getInfo<CL_DEVICE_MAX_PARAMETER_SIZE>());
  out.set_max_group_items(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>());
  auto sizes = device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
  sizes.resize(3, 1);
  for (const auto size : sizes) out.add_max_group_size(size);
  const auto copy = [&](cl_device_info query) {
    if (auto bytes = raw_property(device, query)) (*out.mutable_properties())[query] = std::move(*bytes);
  };
  // The queries of OpenCL 1.2, but for the two that give addresses in this process.
  for (cl_device_info query = CL_DEVICE_TYPE; query <= CL_DEVICE_PRINTF_BUFFER_SIZE; ++query) {
    if (query != CL_DEVICE_PLATFORM && query != CL_DEVICE_PARENT_DEVICE) copy(query);
  }
  constexpr cl_device_info preferred_group_multiple = 0x1067;  // Of OpenCL 3.0, which the headers here leave out.
  copy(preferred_group_multiple);
  for (const auto& [name, first, last] : query_extensions) {
    if (std::ranges::count(out.extensions(), name) == 0) continue;
    for (cl_device_info query = first; query <= last; ++query) copy(query);
  }
}

wire::Device describe(const cl::Device& device, const std::string& platform, std::size_t ordinal) {
  wire::Device out;
  out.set_name(device.getInfo<CL_DEVICE_NAME>());
  out.set_id(fmt::format("{}/{}/{}", platform, ordinal, out.name()));
  out.set_vendor(device.getInfo<CL_DEVICE_VENDOR>());
  out.set_platform(platform);
  out.set_driver_version(device.getInfo<CL_DRIVER_VERSION>());
  // A simulator claims to be of every type at once.
  const auto type = device.getInfo<CL_DEVICE_TYPE>() & ~cl_device_type{CL_DEVICE_TYPE_DEFAULT};
  out.set_kind(type == CL_DEVICE_TYPE_GPU   ? wire::Device::GPU
               : type == CL_DEVICE_TYPE_CPU ? wire::Device::CPU
                                            : wire::Device::OTHER);
  if (out.kind() == wire::Device::CPU) out.set_group_form(wire::Device::ITEM_LOOPS);
  describe_features(device, out);
  // The reference interpreter rounds as its host does, correctly, but does not say so.
  if (platform == "Oclgrind") out.set_strict_floats(true);
  describe_limits(device, out);
  return out;
}

std::vector<cl::Platform> platforms_by_preference() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  // Serving the pool's own devices would send work round in circles.
  std::erase_if(platforms, [](const cl::Platform& one) { return one.getInfo<CL_PLATFORM_NAME>() == "clpool"; });
  std::ranges::stable_sort(platforms, {}, driver_kind);
  return platforms;
}

std::vector<cl::Device> devices_of(const cl::Platform& platform) {
  std::vector<cl::Device> devices;
  platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
  return devices;
}

}  // namespace

std::vector<FoundDevice> discover_devices() {
  std::vector<FoundDevice> found;
  std::set<std::string> ids;
  std::vector<Hardware> taken;
  for (const auto& platform : platforms_by_preference()) {
    const std::string name = platform.getInfo<CL_PLATFORM_NAME>();
    const auto devices = devices_of(platform);
    // One driver's devices are distinct, though the parts of a partitioned card share its address.
    const auto of_other_drivers = taken;
    for (std::size_t i = 0; i < devices.size(); ++i) {
      if (devices[i].getInfo<CL_DEVICE_AVAILABLE>() == CL_FALSE ||
          devices[i].getInfo<CL_DEVICE_COMPILER_AVAILABLE>() == CL_FALSE)
        continue;
      FoundDevice device{devices[i], describe(devices[i], name, i)};
      const Hardware hardware(devices[i], device.description.kind(), driver_kind(platform));
      if (std::ranges::any_of(of_other_drivers, [&](const Hardware& other) { return hardware.repeats(other); }))
        continue;
      if (!ids.insert(device.description.id()).second) continue;
      taken.push_back(hardware);
      found.push_back(std::move(device));
    }
  }
  std::ranges::stable_sort(found, std::greater{}, [](const FoundDevice& device) { return device.description.kind(); });
  return found;
}

wire::Examination examine_platforms() {
  wire::Examination seen;
  for (const auto& platform : platforms_by_preference()) {
    if (driver_kind(platform) == DriverKind::rusticl && devices_of(platform).empty()) seen.set_rusticl_is_empty(true);
  }
  if (const char* enabled = std::getenv("RUSTICL_ENABLE")) seen.set_rusticl_enable(enabled);
  return seen;
}

}  // namespace clpool
