#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace clpool {

/// An OpenCL extension that adds nothing but clGetDeviceInfo queries, and the range of their numbers.
struct QueryExtension {
  std::string_view name;
  std::uint32_t first;
  std::uint32_t last;
};

/// Where a device has one of these, its answers are among `Device::properties`.
inline constexpr auto query_extensions = std::to_array<QueryExtension>({
    {"cl_khr_device_uuid", 0x106A, 0x106E},
    {"cl_khr_pci_bus_info", 0x410F, 0x410F},
    {"cl_nv_device_attribute_query", 0x4000, 0x400A},
    {"cl_amd_device_attribute_query", 0x4030, 0x404C},
    {"cl_intel_device_attribute_query", 0x4250, 0x4256},
});

}  // namespace clpool
