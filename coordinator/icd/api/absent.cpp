// The calls of features that no device here has. The loader would jump to a null entry.

#include <tuple>

#include "coordinator/icd/api/entry.hpp"

namespace clpool::icd {
namespace {

template <cl_int code, class Result, class... Parameters>
void refuse_one(Result(CL_API_CALL*& entry)(Parameters...)) {
  entry = []([[maybe_unused]] Parameters... parameters) -> Result {
    auto last = std::get<sizeof...(Parameters) - 1>(std::tuple(parameters...));
    if constexpr (std::is_same_v<Result, cl_int>) {
      return code;
    } else {
      if constexpr (std::is_same_v<decltype(last), cl_int*>) {
        if (last != nullptr) *last = code;
      }
      return Result();
    }
    static_cast<void>(last);
  };
}

template <cl_int code>
void refuse(auto&... entries) {
  (refuse_one<code>(entries), ...);
}

}  // namespace

void add_absent_calls(cl_icd_dispatch& t) {
  // Shared virtual memory and pipes.
  refuse<CL_INVALID_OPERATION>(t.clSVMAlloc, t.clSVMFree, t.clEnqueueSVMFree, t.clEnqueueSVMMemcpy,
                               t.clEnqueueSVMMemFill, t.clEnqueueSVMMap, t.clEnqueueSVMUnmap, t.clEnqueueSVMMigrateMem,
                               t.clSetKernelArgSVMPointer, t.clSetKernelExecInfo, t.clCreatePipe);
  refuse<CL_INVALID_MEM_OBJECT>(t.clGetPipeInfo);

  // Code that is not OpenCL C, and the other optional parts of OpenCL 3.0.
  refuse<CL_INVALID_OPERATION>(t.clEnqueueNativeKernel, t.clCreateProgramWithIL, t.clSetProgramSpecializationConstant,
                               t.clSetProgramReleaseCallback, t.clGetKernelSubGroupInfo, t.clGetKernelSubGroupInfoKHR,
                               t.clSetDefaultDeviceCommandQueue, t.clGetDeviceAndHostTimer, t.clGetHostTimer,
                               t.clSetCommandQueueProperty);
  refuse<CL_INVALID_VALUE>(t.clCreateProgramWithBuiltInKernels, t.clCreateSubDevices, t.clCreateSubDevicesEXT);

  // Sharing with OpenGL and EGL.
  refuse<CL_INVALID_CONTEXT>(t.clCreateFromGLBuffer, t.clCreateFromGLTexture, t.clCreateFromGLTexture2D,
                             t.clCreateFromGLTexture3D, t.clCreateFromGLRenderbuffer, t.clEnqueueAcquireGLObjects,
                             t.clEnqueueReleaseGLObjects, t.clCreateEventFromGLsyncKHR);
  refuse<CL_INVALID_GL_OBJECT>(t.clGetGLObjectInfo, t.clGetGLTextureInfo);
  refuse<CL_INVALID_OPERATION>(t.clGetGLContextInfoKHR, t.clCreateFromEGLImageKHR, t.clEnqueueAcquireEGLObjectsKHR,
                               t.clEnqueueReleaseEGLObjectsKHR, t.clCreateEventFromEGLSyncKHR);
}

}  // namespace clpool::icd
