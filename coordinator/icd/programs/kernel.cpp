#include "coordinator/icd/programs/kernel.hpp"

#include <clpool/obstacle.hpp>

#include "coordinator/icd/objects/sampler.hpp"
#include "coordinator/icd/scheduling/event.hpp"

namespace clpool::icd {
namespace {

bool takes_same_arguments(const Signature& a, const Signature& b) {
  return std::ranges::equal(a.parameters, b.parameters, [](const Parameter& x, const Parameter& y) {
    return x.space == y.space && x.type.size == y.type.size && x.image == y.image && x.is_sampler == y.is_sampler;
  });
}

const Kernel* find_kernel(const Program& program, const std::string& name) {
  const auto found =
      std::ranges::find_if(program.kernels, [&](const Kernel& one) { return one.signature().name == name; });
  return found != program.kernels.end() ? &*found : nullptr;
}

/// A status alone would be a riddle, as the program has built. False if the kernel has no obstacle.
bool report_obstacle(const ProgramObject& program, const Kernel& kernel) {
  const auto obstacle = obstacle_to(kernel);
  if (obstacle) program.context->reporter->report_once(obstacle->what(), obstacle->what());
  return obstacle.has_value();
}

cl_kernel create_kernel(cl_program handle, const char* name) {
  ProgramObject& program = ProgramObject::from(handle);
  program.require_executable();
  require(name != nullptr, CL_INVALID_VALUE);
  return std::make_shared<KernelObject>(program, name)->hand_out();
}

void create_all_kernels(cl_program handle, cl_uint room, cl_kernel* kernels, cl_uint* count) {
  ProgramObject& program = ProgramObject::from(handle);
  const auto all = program.kernel_names();
  for (const Build& build : program.builds) {
    if (!build.program) continue;
    for (const Kernel& kernel : build.program->kernels) {
      if (obstacle_to(kernel) && std::ranges::count(all, kernel.signature().name) == 0)
        report_obstacle(program, kernel);
    }
  }
  if (kernels != nullptr) {
    require(room >= all.size(), CL_INVALID_VALUE);
    std::vector<std::shared_ptr<KernelObject>> made;
    made.reserve(all.size());
    for (const std::string& name : all) made.push_back(std::make_shared<KernelObject>(program, name));
    std::ranges::transform(made, kernels, &KernelObject::hand_out);
  }
  if (count != nullptr) *count = static_cast<cl_uint>(all.size());
}

cl_kernel clone_kernel(cl_kernel handle) {
  const KernelObject& original = KernelObject::from(handle);
  const auto clone = std::make_shared<KernelObject>(*original.program, original.signature->name);
  clone->slots = original.slots;
  clone->values = original.values;
  return clone->hand_out();
}

const Parameter& parameter_at(const KernelObject& kernel, cl_uint index) {
  require(index < kernel.slots.size(), CL_INVALID_ARG_INDEX);
  return kernel.signature->parameters[index];
}

/// The handle that an argument holds. No value at all stands for null.
template <class Api>
Api* handle_in(std::size_t size, const void* value) {
  require(size == sizeof(void*), CL_INVALID_ARG_SIZE);
  Api* handle = nullptr;
  if (value != nullptr) std::memcpy(static_cast<void*>(&handle), value, size);
  return handle;
}

Memory& memory_for(const KernelObject& kernel, const Parameter& parameter, cl_mem handle) {
  Memory& memory = Memory::from(handle);
  require(memory.context == kernel.program->context, CL_INVALID_MEM_OBJECT);
  require(memory.shape.transform([](const ImageShape& shape) { return shape.type; }) == parameter.image,
          CL_INVALID_MEM_OBJECT);
  const cl_mem_flags forbidding = parameter.may_write ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY;
  require(!parameter.image || (memory.flags & forbidding) == 0, CL_INVALID_ARG_VALUE);
  return memory;
}

void set_argument(cl_kernel handle, cl_uint index, std::size_t size, const void* value) {
  KernelObject& kernel = KernelObject::from(handle);
  const Parameter& parameter = parameter_at(kernel, index);
  KernelObject::Slot slot{.is_set = true};
  require(value != nullptr || (parameter.space != Space::value && !parameter.image), CL_INVALID_ARG_VALUE);
  if (parameter.is_sampler) {
    const SamplerObject& sampler = SamplerObject::from(handle_in<_cl_sampler>(size, value));
    require(sampler.context == kernel.program->context, CL_INVALID_SAMPLER);
    kernel.values.set(index, sampler.settings);
  } else if (parameter.space == Space::value) {
    require(size == parameter.type.size, CL_INVALID_ARG_SIZE);
    kernel.values.set(index, RawValue{{static_cast<const char*>(value), size}});
  } else if (parameter.space == Space::local) {
    require(value == nullptr, CL_INVALID_ARG_VALUE);
    require(size > 0, CL_INVALID_ARG_SIZE);
    kernel.values.set(index, LocalBytes{size});
  } else if (cl_mem memory = handle_in<_cl_mem>(size, value); memory != nullptr || parameter.image) {
    slot.memory = memory_for(kernel, parameter, memory).weak_from_this();
  }
  kernel.slots[index] = std::move(slot);
}

void launch_task(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event* waits, cl_event* made) {
  const std::size_t one = 1;
  launch_kernel(queue, kernel, 1, nullptr, &one, &one, count, waits, made);
  if (made != nullptr) EventObject::from(*made).type = CL_COMMAND_TASK;
}

Info kernel_info(cl_kernel handle, cl_kernel_info query) {
  const KernelObject& kernel = KernelObject::from(handle);
  switch (query) {
    case CL_KERNEL_FUNCTION_NAME:
      return info_text(kernel.signature->name);
    case CL_KERNEL_NUM_ARGS:
      return info<cl_uint>(kernel.slots.size());
    case CL_KERNEL_REFERENCE_COUNT:
      return kernel.reference_count();
    case CL_KERNEL_CONTEXT:
      return info<cl_context>(kernel.program->context.get());
    case CL_KERNEL_PROGRAM:
      return info<cl_program>(kernel.program.get());
    case CL_KERNEL_ATTRIBUTES:
      return info_text(kernel.signature->attributes);
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

Info argument_info(cl_kernel handle, cl_uint index, cl_kernel_arg_info query) {
  const Parameter& parameter = parameter_at(KernelObject::from(handle), index);
  const Space space = parameter.space;
  const bool is_pointer = space != Space::value && !parameter.image;
  switch (query) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
      return info<cl_kernel_arg_address_qualifier>(space == Space::global     ? CL_KERNEL_ARG_ADDRESS_GLOBAL
                                                   : space == Space::constant ? CL_KERNEL_ARG_ADDRESS_CONSTANT
                                                   : space == Space::local    ? CL_KERNEL_ARG_ADDRESS_LOCAL
                                                                              : CL_KERNEL_ARG_ADDRESS_PRIVATE);
    case CL_KERNEL_ARG_ACCESS_QUALIFIER:
      return info<cl_kernel_arg_access_qualifier>(!parameter.image      ? CL_KERNEL_ARG_ACCESS_NONE
                                                  : parameter.may_write ? CL_KERNEL_ARG_ACCESS_WRITE_ONLY
                                                                        : CL_KERNEL_ARG_ACCESS_READ_ONLY);
    case CL_KERNEL_ARG_TYPE_NAME: {
      std::string name = parameter.type.name;
      if (constexpr std::string_view prefix = "unsigned "; name.starts_with(prefix))
        name.replace(0, prefix.size(), "u");
      return info_text(is_pointer ? name + '*' : name);
    }
    case CL_KERNEL_ARG_TYPE_QUALIFIER:
      if (!is_pointer) return info<cl_kernel_arg_type_qualifier>(CL_KERNEL_ARG_TYPE_NONE);
      return info<cl_kernel_arg_type_qualifier>(
          (parameter.is_const || space == Space::constant ? CL_KERNEL_ARG_TYPE_CONST : 0) |
          (parameter.is_restrict ? CL_KERNEL_ARG_TYPE_RESTRICT : 0) |
          (parameter.is_volatile ? CL_KERNEL_ARG_TYPE_VOLATILE : 0));
    case CL_KERNEL_ARG_NAME:
      return info_text(parameter.name);
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

Info group_info(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info query) {
  const KernelObject& object = KernelObject::from(handle);
  auto& builds = object.program->builds;
  require(device != nullptr || builds.size() == 1, CL_INVALID_DEVICE);
  const Build& build = device != nullptr ? object.program->build_for(device) : builds.front();
  const Kernel& kernel = object.on(*build.stream, CL_INVALID_DEVICE);
  switch (query) {
    case CL_KERNEL_WORK_GROUP_SIZE:
      return info<std::size_t>(kernel.limits().max_group_items);
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE: {
      const auto required = kernel.signature().required_group.value_or(std::array<std::uint64_t, 3>{});
      return info_array<std::size_t>({required.begin(), required.end()});
    }
    case CL_KERNEL_LOCAL_MEM_SIZE: {
      cl_ulong bytes = kernel.signature().local_memory;
      for (const Argument& argument : object.values.list()) {
        if (const auto* local = std::get_if<LocalBytes>(&argument.value.held())) bytes += local->bytes;
      }
      return info<cl_ulong>(bytes);
    }
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
      return info<std::size_t>(kernel.limits().group_multiple);
    case CL_KERNEL_PRIVATE_MEM_SIZE:
      return info<cl_ulong>(kernel.limits().private_memory);
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

}  // namespace

KernelObject::KernelObject(ProgramObject& owner, const std::string& name)
    : program(owner.shared_from_this()), by_device(owner.context->streams.size()) {
  for (const Build& build : owner.builds) {
    if (!build.program) continue;
    const Kernel* found = find_kernel(*build.program, name);
    if (found == nullptr) continue;
    by_device[build.stream->place] = *found;
    if (obstacle_to(*found)) continue;
    if (signature == nullptr) signature = &found->signature();
    require(takes_same_arguments(*signature, found->signature()), CL_INVALID_KERNEL_DEFINITION);
  }
  if (signature == nullptr) {
    const auto is_refused = [&](const auto& kernel) { return kernel && report_obstacle(owner, *kernel); };
    throw Status{std::ranges::count_if(by_device, is_refused) > 0 ? CL_INVALID_KERNEL_DEFINITION
                                                                  : CL_INVALID_KERNEL_NAME};
  }
  slots.resize(signature->parameters.size());
  for (std::size_t i = 0; i < slots.size(); ++i) values.add(nullptr);
  ++owner.kernel_objects;
}

const Kernel& KernelObject::on(const Stream& stream, cl_int otherwise) const {
  const auto& kernel = by_device[stream.place];
  require(kernel && !report_obstacle(*program, *kernel), otherwise);
  return *kernel;
}

Kernel KernelObject::on_sibling(Stream& sibling, const Kernel& original) {
  if (const auto known = by_sibling.find(&sibling); known != by_sibling.end()) return known->second;
  const Program built = Build{.stream = &sibling, .digest = original.signature().digest}.open(std::nullopt);
  const Kernel* same = find_kernel(built, original.signature().name);
  require(same != nullptr, CL_INVALID_PROGRAM_EXECUTABLE);
  return by_sibling.emplace(&sibling, *same).first->second;
}

void add_kernel_calls(cl_icd_dispatch& table) {
  table.clCreateKernel = Entry<create_kernel>::make;
  table.clCreateKernelsInProgram = Entry<create_all_kernels>::act;
  table.clCloneKernel = Entry<clone_kernel>::make;
  table.clRetainKernel = Entry<KernelObject::retain>::act;
  table.clReleaseKernel = Entry<KernelObject::release>::act;
  table.clSetKernelArg = Entry<set_argument>::act;
  table.clGetKernelInfo = Entry<kernel_info>::query;
  table.clGetKernelArgInfo = Entry<argument_info>::query;
  table.clGetKernelWorkGroupInfo = Entry<group_info>::query;
  table.clEnqueueNDRangeKernel = Entry<launch_kernel>::act;
  table.clEnqueueTask = Entry<launch_task>::act;
}

}  // namespace clpool::icd
