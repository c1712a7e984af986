#include "coordinator/icd/objects/memory.hpp"

#include <bit>

#include "coordinator/icd/scheduling/queue.hpp"

namespace clpool::icd {
namespace {

constexpr cl_mem_flags kernel_access_flags = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
constexpr cl_mem_flags host_access_flags = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags host_pointer_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

void require_flags(cl_mem_flags flags, cl_mem_flags also_known) {
  require((flags & ~(kernel_access_flags | host_access_flags | also_known)) == 0 &&
              std::popcount(flags & kernel_access_flags) <= 1 && std::popcount(flags & host_access_flags) <= 1,
          CL_INVALID_VALUE);
}

cl_mem create_buffer_with_properties(cl_context handle, const cl_mem_properties* properties, cl_mem_flags flags,
                                     std::size_t size, void* host) {
  const auto memory = std::make_shared<Memory>();
  memory->context = Context::from(handle).shared_from_this();
  const auto& streams = memory->context->streams;
  memory->properties = property_list(properties);
  require(memory->properties.size() <= 1, CL_INVALID_PROPERTY);
  require_flags(flags, host_pointer_flags);
  const bool uses = (flags & CL_MEM_USE_HOST_PTR) != 0;
  const bool copies = (flags & CL_MEM_COPY_HOST_PTR) != 0;
  require(!uses || (flags & host_pointer_flags) == CL_MEM_USE_HOST_PTR, CL_INVALID_VALUE);
  require(size > 0 && std::ranges::any_of(streams, [&](auto& one) { return size <= one->device.largest_buffer(); }),
          CL_INVALID_BUFFER_SIZE);
  require((host != nullptr) == (uses || copies), CL_INVALID_HOST_PTR);

  std::shared_ptr<std::byte> initial;
  if (copies) {
    const Unlocked unlocked;
    initial = host_copy(host, size);
  }
  memory->flags = flags != 0 ? flags : CL_MEM_READ_WRITE;
  memory->size = size;
  memory->program_memory = uses ? static_cast<std::byte*>(host) : nullptr;
  memory->contents = std::make_shared<Contents>(size, streams.size(), std::move(initial), memory->program_memory);
  return memory->hand_out();
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host) {
  return create_buffer_with_properties(context, nullptr, flags, size, host);
}

/// A sub-buffer may narrow its parent's access, and inherits what it leaves open.
cl_mem_flags sub_buffer_flags(cl_mem_flags parent, cl_mem_flags asked) {
  require_flags(asked, 0);
  const auto choose = [&](cl_mem_flags group, cl_mem_flags widest, cl_mem_flags narrowest) {
    const cl_mem_flags old = parent & group;
    const cl_mem_flags wanted = asked & group;
    require(wanted == 0 || old == 0 || old == widest || wanted == old || wanted == narrowest, CL_INVALID_VALUE);
    return wanted != 0 ? wanted : old;
  };
  return choose(kernel_access_flags, CL_MEM_READ_WRITE, 0) | choose(host_access_flags, 0, CL_MEM_HOST_NO_ACCESS) |
         (parent & host_pointer_flags);
}

cl_mem create_sub_buffer(cl_mem handle, cl_mem_flags flags, cl_buffer_create_type type, const void* details) {
  Memory& parent = Memory::from(handle);
  require(!parent.parent, CL_INVALID_MEM_OBJECT);
  require(type == CL_BUFFER_CREATE_TYPE_REGION && details != nullptr, CL_INVALID_VALUE);
  const auto& region = *static_cast<const cl_buffer_region*>(details);
  require(region.size > 0, CL_INVALID_BUFFER_SIZE);
  require(region.origin <= parent.size && region.size <= parent.size - region.origin, CL_INVALID_VALUE);
  const auto is_aligned = [&](const std::shared_ptr<Stream>& stream) {
    const auto bits = stream->device.property<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN);
    return region.origin % std::max(bits / 8, 1U) == 0;
  };
  require(std::ranges::any_of(parent.context->streams, is_aligned), CL_MISALIGNED_SUB_BUFFER_OFFSET);

  const auto memory = std::make_shared<Memory>();
  memory->flags = sub_buffer_flags(parent.flags, flags);
  memory->context = parent.context;
  memory->parent = parent.shared_from_this();
  memory->contents = parent.contents;
  memory->origin = region.origin;
  memory->size = region.size;
  if (parent.program_memory != nullptr) memory->program_memory = parent.program_memory + region.origin;
  return memory->hand_out();
}

Info memory_info(cl_mem handle, cl_mem_info query) {
  const Memory& memory = Memory::from(handle);
  switch (query) {
    case CL_MEM_TYPE:
      return info<cl_mem_object_type>(CL_MEM_OBJECT_BUFFER);
    case CL_MEM_FLAGS:
      return info<cl_mem_flags>(memory.flags);
    case CL_MEM_SIZE:
      return info<std::size_t>(memory.size);
    case CL_MEM_HOST_PTR:
      return info<void*>(memory.program_memory);
    case CL_MEM_MAP_COUNT:
      return info<cl_uint>(memory.mappings.size());
    case CL_MEM_REFERENCE_COUNT:
      return memory.reference_count();
    case CL_MEM_CONTEXT:
      return info<cl_context>(memory.context.get());
    case CL_MEM_ASSOCIATED_MEMOBJECT:
      return info<cl_mem>(memory.parent.get());
    case CL_MEM_OFFSET:
      return info<std::size_t>(memory.origin);
    case CL_MEM_USES_SVM_POINTER:
      return info<cl_bool>(CL_FALSE);
    case CL_MEM_PROPERTIES:
      return info_array(memory.properties);
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

void add_memory_farewell(cl_mem handle, void(CL_CALLBACK* callback)(cl_mem, void*), void* data) {
  Memory::from(handle).farewells.add(callback, handle, data);
}

}  // namespace

Memory& Memory::in(const Context& context, cl_mem handle) {
  Memory& memory = from(handle);
  require(memory.context.get() == &context, CL_INVALID_CONTEXT);
  return memory;
}

std::byte* Memory::mapped_base() {
  if (parent) return parent->mapped_base() + origin;
  if (program_memory != nullptr) return program_memory;
  if (!own_memory) own_memory = host_memory(size);
  return own_memory.get();
}

void Memory::on_release(bool last) {
  if (!last || program_memory == nullptr) return;
  if (CommandQueue::holds_use_of(*contents)) contents->copy_program_memory();
  context->await_transfers({program_memory, size});
}

void add_memory_calls(cl_icd_dispatch& table) {
  table.clCreateBuffer = Entry<create_buffer>::make;
  table.clCreateBufferWithProperties = Entry<create_buffer_with_properties>::make;
  table.clCreateSubBuffer = Entry<create_sub_buffer>::make;
  table.clRetainMemObject = Entry<Memory::retain>::act;
  table.clReleaseMemObject = Entry<Memory::release>::act;
  table.clGetMemObjectInfo = Entry<memory_info>::query;
  table.clSetMemObjectDestructorCallback = Entry<add_memory_farewell>::act;
}

}  // namespace clpool::icd
