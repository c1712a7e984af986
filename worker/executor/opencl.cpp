#include "worker/executor/opencl.hpp"

#include "common/base/fail.hpp"

namespace clpool {

void fail_opencl(cl_int status, std::string_view doing) {
  switch (status) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
      fail(ErrorKind::out_of_memory, "the device ran out of memory while {}; other work may be using it", doing);
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE:
      fail(ErrorKind::bad_group, "the device's driver refused the group size while {}; try a smaller one", doing);
    case CL_OUT_OF_RESOURCES:
      fail(ErrorKind::device, "the device ran out of resources while {}; a smaller group or less local memory may fit",
           doing);
    default:
      fail(ErrorKind::device, "the device's driver gave OpenCL error {} while {}", status, doing);
  }
}

}  // namespace clpool
