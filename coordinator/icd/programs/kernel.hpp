#pragma once

#include "coordinator/icd/objects/memory.hpp"
#include "coordinator/icd/programs/program.hpp"

namespace clpool::icd {

struct KernelObject : Object<KernelObject, _cl_kernel, CL_INVALID_KERNEL> {
  struct Slot {
    bool is_set = false;
    /// A kernel must not keep its buffers and images alive.
    std::optional<std::weak_ptr<Memory>> memory;
  };

  KernelObject(ProgramObject& owner, const std::string& name);
  ~KernelObject() { --program->kernel_objects; }

  /// Throws if the program is not built for that device, or the device cannot run this kernel.
  const Kernel& on(const Stream& stream, cl_int otherwise = CL_INVALID_PROGRAM_EXECUTABLE) const;
  /// The same kernel as `original` in a sibling's session. The first call waits for its build.
  Kernel on_sibling(Stream& sibling, const Kernel& original);

  std::shared_ptr<ProgramObject> program;
  std::vector<std::optional<Kernel>> by_device;
  std::map<const Stream*, Kernel> by_sibling;
  const Signature* signature = nullptr;
  std::vector<Slot> slots;
  Arguments values;  ///< With null for each memory object.
};

/// clEnqueueNDRangeKernel.
void launch_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const std::size_t* offset,
                   const std::size_t* global, const std::size_t* local, cl_uint count, const cl_event* waits,
                   cl_event* made);

}  // namespace clpool::icd
