#include <new>

#include "coordinator/icd/api/opencl.hpp"

namespace clpool::icd {

cl_int status_of(const Error& error) {
  switch (error.kind()) {
    case ErrorKind::bad_range:
      return CL_INVALID_VALUE;
    case ErrorKind::overlap:
      return CL_MEM_COPY_OVERLAP;
    case ErrorKind::bad_argument:
      return CL_INVALID_KERNEL_ARGS;
    case ErrorKind::bad_grid:
      return CL_INVALID_GLOBAL_WORK_SIZE;
    case ErrorKind::bad_group:
      return CL_INVALID_WORK_GROUP_SIZE;
    case ErrorKind::not_allowed:
    case ErrorKind::build_failed:
    case ErrorKind::unsupported:
      return CL_INVALID_PROGRAM_EXECUTABLE;
    default:
      return CL_OUT_OF_RESOURCES;
  }
}

cl_int current_status() noexcept {
  try {
    throw;
  } catch (const Status& status) {
    return status.code;
  } catch (const Error& error) {
    return status_of(error);
  } catch (const std::bad_alloc&) {
    return CL_OUT_OF_HOST_MEMORY;
  } catch (...) {
    return CL_OUT_OF_RESOURCES;
  }
}

}  // namespace clpool::icd
