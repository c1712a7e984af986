#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace clpool {

/// Whether a kernel may use that OpenCL extension, on a device that has it. Kernels see the macros of only these, and
/// the OpenCL driver reports only these, so that portable code takes a path that clpool's compiler accepts.
constexpr bool is_supported_extension(std::string_view name) {
  constexpr auto supported = std::to_array<std::string_view>(
      {"cl_khr_3d_image_writes", "cl_khr_byte_addressable_store", "cl_khr_fp16", "cl_khr_fp64",
       "cl_khr_global_int32_base_atomics", "cl_khr_global_int32_extended_atomics", "cl_khr_local_int32_base_atomics",
       "cl_khr_local_int32_extended_atomics", "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"});
  return std::find(supported.begin(), supported.end(), name) != supported.end();
}

}  // namespace clpool
