#pragma once

// The driver's functions throw, and take none of OpenCL's trailing result parameters. These templates make each into
// the C function that the loader calls.

#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/icd/api/lock.hpp"
#include "coordinator/icd/api/opencl.hpp"
#include "coordinator/icd/api/process.hpp"

namespace clpool::icd {

/// The bytes that a query gives.
using Info = std::string;

template <class T>
Info info_array(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class T>
Info info(std::type_identity_t<T> value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Info info_text(std::string_view text) { return std::string(text) + '\0'; }

/// A list of names and values with its closing zero, or nothing for null.
template <class Property>
std::vector<Property> property_list(const Property* properties) {
  if (properties == nullptr) return {};
  const Property* end = properties;
  while (*end != 0) end += 2;
  return {properties, end + 1};
}

cl_int guarded(const auto& body) noexcept {
  const Locked locked;
  try {
    body();
    return CL_SUCCESS;
  } catch (...) {
    return current_status();
  }
}

template <auto function>
struct Entry;

template <class Result, class... Parameters, Result (*function)(Parameters...)>
struct Entry<function> {
  static cl_int CL_API_CALL act(Parameters... parameters) {
    return guarded([&] { function(parameters...); });
  }

  static Result CL_API_CALL make(Parameters... parameters, cl_int* status) {
    Result made{};
    const cl_int code = guarded([&] { made = function(parameters...); });
    if (status != nullptr) *status = code;
    return made;
  }

  static cl_int CL_API_CALL query(Parameters... parameters, std::size_t room, void* value, std::size_t* size) {
    return guarded([&] {
      const Info answer = function(parameters...);
      require(value == nullptr || room >= answer.size(), CL_INVALID_VALUE);
      if (value != nullptr) answer.copy(static_cast<char*>(value), answer.size());
      if (size != nullptr) *size = answer.size();
    });
  }
};

// Each fills in its part of the table.
void add_platform_calls(cl_icd_dispatch& table);
void add_device_calls(cl_icd_dispatch& table);
void add_context_calls(cl_icd_dispatch& table);
void add_queue_calls(cl_icd_dispatch& table);
void add_event_calls(cl_icd_dispatch& table);
void add_memory_calls(cl_icd_dispatch& table);
void add_image_calls(cl_icd_dispatch& table);
void add_sampler_calls(cl_icd_dispatch& table);
void add_transfer_calls(cl_icd_dispatch& table);
void add_image_transfer_calls(cl_icd_dispatch& table);
void add_program_calls(cl_icd_dispatch& table);
void add_kernel_calls(cl_icd_dispatch& table);
void add_absent_calls(cl_icd_dispatch& table);

/// In a traced process, has each call of the finished table show in the trace.
void trace_calls(cl_icd_dispatch& table);

}  // namespace clpool::icd
