#include "worker/allowlist/emulated_doubles.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace clpool {
namespace {

// Queries of clGetDeviceInfo. The daemon is built without OpenCL.
constexpr std::uint32_t preferred_double_width_query = 0x100B;
constexpr std::uint32_t extensions_query = 0x1030;
constexpr std::uint32_t double_config_query = 0x1032;
constexpr std::uint32_t native_double_width_query = 0x103B;
/// Subnormals, infinities and NaNs, the three kinds of rounding, fma, and CL_FP_SOFT_FLOAT.
constexpr std::uint64_t emulated_double_config = 0x7F;

std::string property_bytes(auto number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }

}  // namespace

wire::Device with_emulated_doubles(wire::Device device) {
  device.set_fp64(true);
  device.set_emulates_f64(true);
  if (std::ranges::count(device.extensions(), "cl_khr_fp64") == 0) device.add_extensions("cl_khr_fp64");
  auto& properties = *device.mutable_properties();
  properties[extensions_query] = fmt::to_string(fmt::join(device.extensions(), " ")) + '\0';
  properties[double_config_query] = property_bytes(emulated_double_config);
  properties[preferred_double_width_query] = properties[native_double_width_query] = property_bytes(std::uint32_t{1});
  return device;
}

}  // namespace clpool
