#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include <clpool/error.hpp>

namespace clpool::icd {

const cl_icd_dispatch& dispatch_table();

/// What the loader expects behind every handle.
struct Handle {
  const cl_icd_dispatch* dispatch = &dispatch_table();
};

/// Ends a call with that status.
struct Status {
  cl_int code;
};

inline void require(bool condition, cl_int otherwise) {
  if (!condition) throw Status{otherwise};
}

/// The specification's code for what the library refused.
cl_int status_of(const Error& error);
/// The same for the exception that is being handled.
cl_int current_status() noexcept;

}  // namespace clpool::icd

struct _cl_platform_id : clpool::icd::Handle {};
struct _cl_device_id : clpool::icd::Handle {};
struct _cl_context : clpool::icd::Handle {};
struct _cl_command_queue : clpool::icd::Handle {};
struct _cl_mem : clpool::icd::Handle {};
struct _cl_sampler : clpool::icd::Handle {};
struct _cl_program : clpool::icd::Handle {};
struct _cl_kernel : clpool::icd::Handle {};
struct _cl_event : clpool::icd::Handle {};
