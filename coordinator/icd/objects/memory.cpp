#include "coordinator/icd/objects/memory.hpp"

#include <bit>

#include "coordinator/icd/objects/image.hpp"
#include "coordinator/icd/scheduling/queue.hpp"

namespace clpool::icd {
namespace {

constexpr cl_mem_flags kernel_access_flags = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
constexpr cl_mem_flags host_access_flags = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags host_pointer_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

cl_mem create_buffer_with_properties(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                                     std::size_t size, void* host) {
  const auto memory = Memory::make(context, properties, flags);
  const auto fits = [&](const auto& stream) { return size <= stream->device.largest_buffer(); };
  require(size > 0 && std::ranges::any_of(memory->context->streams, fits), CL_INVALID_BUFFER_SIZE);
  memory->size = size;
  memory->own_contents({host, size});
  return memory->hand_out();
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host) {
  return create_buffer_with_properties(context, nullptr, flags, size, host);
}

/// A sub-buffer, or an image on a buffer, may narrow its parent's access, and inherits what it leaves open.
cl_mem_flags inherited_flags(cl_mem_flags parent, cl_mem_flags asked) {
  require((asked & host_pointer_flags) == 0, CL_INVALID_VALUE);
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
  require(!parent.parent && !parent.shape, CL_INVALID_MEM_OBJECT);
  require(type == CL_BUFFER_CREATE_TYPE_REGION && details != nullptr, CL_INVALID_VALUE);
  const auto& region = *static_cast<const cl_buffer_region*>(details);
  require(region.size > 0, CL_INVALID_BUFFER_SIZE);
  require(region.origin <= parent.size && region.size <= parent.size - region.origin, CL_INVALID_VALUE);
  const auto is_aligned = [&](const std::shared_ptr<Stream>& stream) {
    const auto bits = stream->device.property<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN);
    return region.origin % std::max(bits / 8, 1U) == 0;
  };
  require(std::ranges::any_of(parent.context->streams, is_aligned), CL_MISALIGNED_SUB_BUFFER_OFFSET);

  const auto memory = Memory::make(parent.context.get(), nullptr, flags);
  memory->size = region.size;
  memory->share_contents(parent, region.origin);
  return memory->hand_out();
}

Info memory_info(cl_mem handle, cl_mem_info query) {
  const Memory& memory = Memory::from(handle);
  switch (query) {
    case CL_MEM_TYPE:
      return info<cl_mem_object_type>(memory.shape ? object_type_of(memory.shape->type) : CL_MEM_OBJECT_BUFFER);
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
      return info<std::size_t>(memory.shape ? 0 : memory.origin);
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

void require_memory_flags(cl_mem_flags flags) {
  require((flags & ~(kernel_access_flags | host_access_flags | host_pointer_flags)) == 0 &&
              std::popcount(flags & kernel_access_flags) <= 1 && std::popcount(flags & host_access_flags) <= 1 &&
              ((flags & CL_MEM_USE_HOST_PTR) == 0 || (flags & host_pointer_flags) == CL_MEM_USE_HOST_PTR),
          CL_INVALID_VALUE);
}

std::shared_ptr<Memory> Memory::make(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags) {
  auto memory = std::make_shared<Memory>();
  memory->context = Context::from(context).shared_from_this();
  memory->properties = property_list(properties);
  require(memory->properties.size() <= 1, CL_INVALID_PROPERTY);
  require_memory_flags(flags);
  memory->flags = flags;
  return memory;
}

Memory& Memory::in(const Context& context, cl_mem handle) {
  Memory& memory = from(handle);
  require(memory.context.get() == &context, CL_INVALID_CONTEXT);
  return memory;
}

Memory& Memory::buffer_in(const Context& context, cl_mem handle) {
  Memory& memory = in(context, handle);
  require(!memory.shape, CL_INVALID_MEM_OBJECT);
  return memory;
}

Memory& Memory::image_in(const Context& context, cl_mem handle) {
  Memory& memory = in(context, handle);
  require(memory.shape.has_value(), CL_INVALID_MEM_OBJECT);
  return memory;
}

void Memory::own_contents(const HostBlock& host) {
  const bool uses = (flags & CL_MEM_USE_HOST_PTR) != 0;
  const bool copies = (flags & CL_MEM_COPY_HOST_PTR) != 0;
  require(static_cast<bool>(host) == (uses || copies), CL_INVALID_HOST_PTR);
  if (flags == 0) flags = CL_MEM_READ_WRITE;
  program_memory = uses ? host.start : nullptr;
  pitches = uses ? host.pitches : pitches_for(host.region, 0, 0);
  contents = std::make_shared<Contents>(size, shape, host);
  if (!copies) return;
  // No other thread knows of it yet.
  const Unlocked unlocked;
  contents->copy_program_memory();
}

void Memory::share_contents(Memory& buffer, std::size_t offset) {
  flags = inherited_flags(buffer.flags, flags);
  parent = buffer.shared_from_this();
  contents = buffer.contents;
  origin = buffer.origin + offset;
  pitches = {0, size, size};
  if (buffer.program_memory != nullptr) program_memory = buffer.program_memory + offset;
}

ImageRegion Memory::whole() const {
  return {{}, shape ? Pixels{shape->width, shape->height, shape->depth} : Pixels{size, 1, 1}};
}

void Memory::require_within(const ImageRegion& region) const {
  const Pixels all = whole().size;
  for (std::size_t d = 0; d < all.size(); ++d) {
    const std::uint64_t count = region.size[d];
    require(count > 0 && count <= all[d] && region.origin[d] <= all[d] - count, CL_INVALID_VALUE);
  }
}

Region Memory::bytes_of(const ImageRegion& region) const {
  return {region.size[0] * (shape ? element_size(shape->format) : 1), region.size[1], region.size[2]};
}

HostBlock Memory::mapped(const ImageRegion& region) {
  const auto [x, y, z] = bytes_of({.size = region.origin});
  return {mapped_base() + x + y * pitches.row_pitch + z * pitches.slice_pitch, bytes_of(region), pitches};
}

std::byte* Memory::mapped_base() {
  if (parent) return parent->mapped_base() + (origin - parent->origin);
  if (program_memory != nullptr) return program_memory;
  if (!own_memory) own_memory = host_memory(size);
  return own_memory.get();
}

void Memory::on_release(bool last) {
  if (!last || program_memory == nullptr) return;
  if (CommandQueue::holds_use_of(*contents)) contents->copy_program_memory();
  context->await_transfers(mapped(whole()).span());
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
