// Only a traced process gets these wrappers, so that others pay nothing for them.

#include <clpool/trace.hpp>

#include "coordinator/icd/api/entry.hpp"

namespace clpool::icd {
namespace {

template <auto slot, class Result, class... Parameters>
void wrap_in_span(Result(CL_API_CALL*& function)(Parameters...), std::string_view call_name) {
  static const auto inner = function;
  static const auto name = call_name;
  function = [](Parameters... parameters) {
    const TraceSpan span(name);
    return inner(parameters...);
  };
}

struct TracedCall {
  std::string_view name;
  void (*wrap)(cl_icd_dispatch& table, std::string_view name);
};

template <auto slot>
void wrap_slot(cl_icd_dispatch& table, std::string_view name) {
  wrap_in_span<slot>(table.*slot, name);
}

#define CALL(name) \
  TracedCall { #name, wrap_slot<&cl_icd_dispatch::name> }
constexpr TracedCall traced_calls[] = {CALL(clBuildProgram),
                                       CALL(clCloneKernel),
                                       CALL(clCompileProgram),
                                       CALL(clCreateBuffer),
                                       CALL(clCreateBufferWithProperties),
                                       CALL(clCreateCommandQueue),
                                       CALL(clCreateCommandQueueWithProperties),
                                       CALL(clCreateContext),
                                       CALL(clCreateContextFromType),
                                       CALL(clCreateImage),
                                       CALL(clCreateImage2D),
                                       CALL(clCreateImage3D),
                                       CALL(clCreateImageWithProperties),
                                       CALL(clCreateKernel),
                                       CALL(clCreateKernelsInProgram),
                                       CALL(clCreateProgramWithBinary),
                                       CALL(clCreateProgramWithSource),
                                       CALL(clCreateSampler),
                                       CALL(clCreateSamplerWithProperties),
                                       CALL(clCreateSubBuffer),
                                       CALL(clCreateUserEvent),
                                       CALL(clEnqueueBarrier),
                                       CALL(clEnqueueBarrierWithWaitList),
                                       CALL(clEnqueueCopyBuffer),
                                       CALL(clEnqueueCopyBufferRect),
                                       CALL(clEnqueueCopyBufferToImage),
                                       CALL(clEnqueueCopyImage),
                                       CALL(clEnqueueCopyImageToBuffer),
                                       CALL(clEnqueueFillBuffer),
                                       CALL(clEnqueueFillImage),
                                       CALL(clEnqueueMapBuffer),
                                       CALL(clEnqueueMapImage),
                                       CALL(clEnqueueMarker),
                                       CALL(clEnqueueMarkerWithWaitList),
                                       CALL(clEnqueueMigrateMemObjects),
                                       CALL(clEnqueueNDRangeKernel),
                                       CALL(clEnqueueReadBuffer),
                                       CALL(clEnqueueReadBufferRect),
                                       CALL(clEnqueueReadImage),
                                       CALL(clEnqueueTask),
                                       CALL(clEnqueueUnmapMemObject),
                                       CALL(clEnqueueWaitForEvents),
                                       CALL(clEnqueueWriteBuffer),
                                       CALL(clEnqueueWriteBufferRect),
                                       CALL(clEnqueueWriteImage),
                                       CALL(clFinish),
                                       CALL(clFlush),
                                       CALL(clGetCommandQueueInfo),
                                       CALL(clGetContextInfo),
                                       CALL(clGetDeviceIDs),
                                       CALL(clGetDeviceInfo),
                                       CALL(clGetEventInfo),
                                       CALL(clGetEventProfilingInfo),
                                       CALL(clGetImageInfo),
                                       CALL(clGetKernelArgInfo),
                                       CALL(clGetKernelInfo),
                                       CALL(clGetKernelWorkGroupInfo),
                                       CALL(clGetMemObjectInfo),
                                       CALL(clGetPlatformIDs),
                                       CALL(clGetPlatformInfo),
                                       CALL(clGetProgramBuildInfo),
                                       CALL(clGetProgramInfo),
                                       CALL(clGetSamplerInfo),
                                       CALL(clGetSupportedImageFormats),
                                       CALL(clLinkProgram),
                                       CALL(clReleaseCommandQueue),
                                       CALL(clReleaseContext),
                                       CALL(clReleaseDevice),
                                       CALL(clReleaseDeviceEXT),
                                       CALL(clReleaseEvent),
                                       CALL(clReleaseKernel),
                                       CALL(clReleaseMemObject),
                                       CALL(clReleaseProgram),
                                       CALL(clReleaseSampler),
                                       CALL(clRetainCommandQueue),
                                       CALL(clRetainContext),
                                       CALL(clRetainDevice),
                                       CALL(clRetainDeviceEXT),
                                       CALL(clRetainEvent),
                                       CALL(clRetainKernel),
                                       CALL(clRetainMemObject),
                                       CALL(clRetainProgram),
                                       CALL(clRetainSampler),
                                       CALL(clSetContextDestructorCallback),
                                       CALL(clSetEventCallback),
                                       CALL(clSetKernelArg),
                                       CALL(clSetMemObjectDestructorCallback),
                                       CALL(clSetUserEventStatus),
                                       CALL(clUnloadCompiler),
                                       CALL(clUnloadPlatformCompiler),
                                       CALL(clWaitForEvents)};
#undef CALL

}  // namespace

void trace_calls(cl_icd_dispatch& table) {
  if (!is_traced()) return;
  for (const TracedCall& call : traced_calls) call.wrap(table, call.name);
}

}  // namespace clpool::icd
