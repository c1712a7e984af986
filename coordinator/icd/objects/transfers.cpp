// The commands on buffers, and on any memory object. The library checks their ranges.

#include "coordinator/icd/objects/transfers.hpp"

namespace clpool::icd {
namespace {

ImageRegion byte_range(std::size_t offset, std::size_t size) { return {{offset, 0, 0}, {size, 1, 1}}; }

Memory& buffer_for_host(const CommandQueue& queue, cl_mem handle, const void* host, bool writes) {
  Memory& memory = Memory::buffer_in(*queue.context, handle);
  require(host != nullptr, CL_INVALID_VALUE);
  require_host_access(memory, !writes, writes);
  return memory;
}

void read_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, std::size_t offset, std::size_t size,
                 void* host, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  enqueue_download(queue, {CL_COMMAND_READ_BUFFER, {count, waits, made}, {}, size, blocking != 0},
                   buffer_for_host(queue, buffer, host, false), byte_range(offset, size), {host, size});
}

void write_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, std::size_t offset, std::size_t size,
                  const void* host, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  enqueue_upload(queue, {CL_COMMAND_WRITE_BUFFER, {count, waits, made}, {}, size, blocking != 0},
                 buffer_for_host(queue, buffer, host, true), byte_range(offset, size), {host, size});
}

void copy_buffer(cl_command_queue handle, cl_mem source, cl_mem target, std::size_t source_offset,
                 std::size_t target_offset, std::size_t size, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  std::array uses{Use::reading(Memory::buffer_in(*queue.context, source)),
                  Use::writing(Memory::buffer_in(*queue.context, target), size)};
  queue.enqueue({CL_COMMAND_COPY_BUFFER, {count, waits, made}, uses, size}, [=](List& list, Uses placed) {
    list.copy(placed[0].bytes(source_offset, size), placed[1].bytes(target_offset, size));
  });
}

void fill_buffer(cl_command_queue handle, cl_mem buffer, const void* pattern, std::size_t pattern_size,
                 std::size_t offset, std::size_t size, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  std::array uses{Use::writing(Memory::buffer_in(*queue.context, buffer), size)};
  std::array<std::byte, sizeof(cl_long16)> bytes{};
  require(pattern != nullptr && pattern_size <= bytes.size(), CL_INVALID_VALUE);
  std::memcpy(bytes.data(), pattern, pattern_size);
  queue.enqueue({CL_COMMAND_FILL_BUFFER, {count, waits, made}, uses, size}, [=](List& list, Uses placed) {
    list.fill(placed[0].bytes(offset, size), std::span(bytes).first(pattern_size));
  });
}

Region region_of(Triple sizes) {
  require(sizes != nullptr && sizes[0] > 0 && sizes[1] > 0 && sizes[2] > 0, CL_INVALID_VALUE);
  return {sizes[0], sizes[1], sizes[2]};
}

Layout layout_of(Triple origin, std::size_t row_pitch, std::size_t slice_pitch, const Region& region) {
  require(origin != nullptr, CL_INVALID_VALUE);
  Layout layout = pitches_for(region, row_pitch, slice_pitch);
  layout.offset = advance(advance(origin[0], origin[1], layout.row_pitch), origin[2], layout.slice_pitch);
  require(layout.offset <= PTRDIFF_MAX, CL_INVALID_VALUE);
  return layout;
}

/// A write if `Host` is const, and otherwise a read.
template <class Host>
void transfer_rect(cl_command_queue handle, cl_mem buffer, cl_bool blocking, Triple buffer_origin, Triple host_origin,
                   Triple sizes, std::size_t buffer_row, std::size_t buffer_slice, std::size_t host_row,
                   std::size_t host_slice, Host* host, cl_uint count, const cl_event* waits, cl_event* made) {
  constexpr bool writes = std::is_const_v<Host>;
  CommandQueue& queue = CommandQueue::from(handle);
  Memory& memory = buffer_for_host(queue, buffer, host, writes);
  std::array uses{writes ? Use::writing(memory) : Use::reading(memory)};
  const Region region = region_of(sizes);
  const Layout there = layout_of(buffer_origin, buffer_row, buffer_slice, region);
  const HostBlock here(host, region, layout_of(host_origin, host_row, host_slice, region));
  const cl_command_type type = writes ? CL_COMMAND_WRITE_BUFFER_RECT : CL_COMMAND_READ_BUFFER_RECT;
  queue.enqueue({type, {count, waits, made}, uses, volume(region), blocking != 0, nullptr, here.span()},
                [=](List& list, Uses placed) {
                  if constexpr (writes) {
                    list.write_rect(placed[0].bytes(), there, here.bytes(), here.pitches, region);
                  } else {
                    list.read_rect(placed[0].bytes(), there, here.bytes(), here.pitches, region);
                  }
                });
}

void copy_rect(cl_command_queue handle, cl_mem source, cl_mem target, Triple source_origin, Triple target_origin,
               Triple sizes, std::size_t source_row, std::size_t source_slice, std::size_t target_row,
               std::size_t target_slice, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  std::array uses{Use::reading(Memory::buffer_in(*queue.context, source)),
                  Use::writing(Memory::buffer_in(*queue.context, target))};
  const Region region = region_of(sizes);
  const Layout from = layout_of(source_origin, source_row, source_slice, region);
  const Layout to = layout_of(target_origin, target_row, target_slice, region);
  queue.enqueue(
      {CL_COMMAND_COPY_BUFFER_RECT, {count, waits, made}, uses, volume(region)},
      [=](List& list, Uses placed) { list.copy_rect(placed[0].bytes(), from, placed[1].bytes(), to, region); });
}

void* map_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, cl_map_flags flags, std::size_t offset,
                 std::size_t size, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  return enqueue_map(queue, {CL_COMMAND_MAP_BUFFER, {count, waits, made}, {}, size, blocking != 0},
                     Memory::buffer_in(*queue.context, buffer), byte_range(offset, size), flags)
      .start;
}

/// Whether a command that has not ended reads or writes that memory of the program's.
bool is_in_transfer(const Context& context, const HostSpan& span) {
  return CommandQueue::holds_transfer(span) || std::ranges::any_of(context.all_streams(), [&](const auto& stream) {
           return stream->last_transfer(span) != nullptr;
         });
}

void unmap_memory(cl_command_queue handle, cl_mem object, void* pointer, cl_uint count, const cl_event* waits,
                  cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  const auto memory = Memory::in(*queue.context, object).shared_from_this();
  const auto find = [&] { return std::ranges::find(memory->mappings, pointer, &Memory::Mapping::pointer); };
  require(find() != memory->mappings.end(), CL_INVALID_VALUE);
  const Memory::Mapping mapping = *find();
  Command command{CL_COMMAND_UNMAP_MEM_OBJECT, {count, waits, made}};
  // Even with nothing to send: earlier commands may still be sending from the mapping.
  if (!mapping.writes || memory->program_memory == nullptr) command.kept = memory;
  HostBlock host = memory->mapped(mapping.region);
  // A program may free its own memory as soon as it has unmapped it, so those bytes are copied, unless a command that
  // has not ended may yet change them.
  if (!command.kept && !is_in_transfer(*memory->context, host.span())) {
    const auto copy = host.packed_copy();
    host = {copy.get(), host.region, pitches_for(host.region, 0, 0)};
    command.kept = copy;
  }
  mapping.writes ? enqueue_upload(queue, command, *memory, mapping.region, host) : queue.enqueue(command);
  // Other threads may have mapped or unmapped while this one waited for room on the device.
  if (const auto same = find(); same != memory->mappings.end()) memory->mappings.erase(same);
}

void migrate_memory(cl_command_queue handle, cl_uint object_count, const cl_mem* objects, cl_mem_migration_flags flags,
                    cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  constexpr cl_mem_migration_flags known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
  require(object_count > 0 && objects != nullptr && (flags & ~known) == 0, CL_INVALID_VALUE);
  std::vector<Use> uses;
  for (cl_mem object : std::span(objects, object_count)) {
    Memory& memory = Memory::in(*queue.context, object);
    // The host sees an object only by reading or mapping it, which fetches it anyway.
    if ((flags & CL_MIGRATE_MEM_OBJECT_HOST) != 0) continue;
    uses.push_back(flags != 0 ? Use::writing(memory, memory.size) : Use::reading(memory));
  }
  queue.enqueue({CL_COMMAND_MIGRATE_MEM_OBJECTS, {count, waits, made}, uses});
}

}  // namespace

void require_host_access(const Memory& memory, bool reads, bool writes) {
  const cl_mem_flags forbidding =
      CL_MEM_HOST_NO_ACCESS | (reads ? CL_MEM_HOST_WRITE_ONLY : 0) | (writes ? CL_MEM_HOST_READ_ONLY : 0);
  require((memory.flags & forbidding) == 0, CL_INVALID_OPERATION);
}

void enqueue_download(CommandQueue& queue, Command command, Memory& memory, const ImageRegion& region,
                      const HostBlock& host) {
  std::array uses{Use::reading(memory)};
  command.uses = uses;
  command.weight = volume(host.region);
  command.transfer = host.span();
  queue.enqueue(std::move(command), [=](List& list, Uses placed) {
    placed[0].memory->shape ? list.read_image(placed[0].image(), region, host.bytes(), host.pitches)
                            : list.read(placed[0].bytes(region.origin[0], region.size[0]), host.bytes());
  });
}

void enqueue_upload(CommandQueue& queue, Command command, Memory& memory, const ImageRegion& region,
                    const HostBlock& host) {
  command.weight = volume(host.region);
  // Programs write parameters like this before their launches, and each would cost a round trip.
  if (!command.returns_early && queue.may_return_early(command)) {
    memory.require_within(region);
    const auto copy = host.packed_copy();
    command.returns_early = true;
    command.kept = copy;
    return enqueue_upload(queue, command, memory, region, {copy.get(), host.region, pitches_for(host.region, 0, 0)});
  }
  std::array uses{Use::writing(memory, command.weight)};
  command.uses = uses;
  if (!command.kept) command.transfer = host.span();
  queue.enqueue(std::move(command), [=](List& list, Uses placed) {
    placed[0].memory->shape ? list.write_image(placed[0].image(), region, host.bytes(), host.pitches)
                            : list.write(placed[0].bytes(region.origin[0], region.size[0]), host.bytes());
  });
}

HostBlock enqueue_map(CommandQueue& queue, const Command& command, Memory& memory, const ImageRegion& region,
                      cl_map_flags flags) {
  const auto kept = memory.shared_from_this();
  const bool discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
  require(discards || (flags & ~cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}) == 0, CL_INVALID_VALUE);
  memory.require_within(region);
  const bool writes = flags != CL_MAP_READ;
  require_host_access(memory, (flags & CL_MAP_READ) != 0, writes);

  const HostBlock host = memory.mapped(region);
  discards ? queue.enqueue(command) : enqueue_download(queue, command, memory, region, host);
  memory.mappings.push_back({host.start, region, writes});
  return host;
}

void add_transfer_calls(cl_icd_dispatch& table) {
  table.clEnqueueReadBuffer = Entry<read_buffer>::act;
  table.clEnqueueWriteBuffer = Entry<write_buffer>::act;
  table.clEnqueueCopyBuffer = Entry<copy_buffer>::act;
  table.clEnqueueFillBuffer = Entry<fill_buffer>::act;
  table.clEnqueueReadBufferRect = Entry<transfer_rect<void>>::act;
  table.clEnqueueWriteBufferRect = Entry<transfer_rect<const void>>::act;
  table.clEnqueueCopyBufferRect = Entry<copy_rect>::act;
  table.clEnqueueMapBuffer = Entry<map_buffer>::make;
  table.clEnqueueUnmapMemObject = Entry<unmap_memory>::act;
  table.clEnqueueMigrateMemObjects = Entry<migrate_memory>::act;
}

}  // namespace clpool::icd
