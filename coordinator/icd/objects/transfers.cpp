// The commands on buffers. The library checks their ranges.

#include <limits>

#include "coordinator/icd/scheduling/queue.hpp"

namespace clpool::icd {
namespace {

using Triple = const std::size_t*;

/// The size to give for host memory, whose end OpenCL is not told.
constexpr std::size_t unknown_size = std::numeric_limits<std::ptrdiff_t>::max();

Use reading(Memory& memory) { return {memory.shared_from_this()}; }

Use writing(Memory& memory, std::size_t bytes = 0) {
  return {memory.shared_from_this(),
          bytes == (memory.parent ? memory.parent->size : memory.size) ? Use::replaces_all : Use::writes};
}

void require_host_access(const Memory& memory, bool reads, bool writes) {
  const cl_mem_flags forbidding =
      CL_MEM_HOST_NO_ACCESS | (reads ? CL_MEM_HOST_WRITE_ONLY : 0) | (writes ? CL_MEM_HOST_READ_ONLY : 0);
  require((memory.flags & forbidding) == 0, CL_INVALID_OPERATION);
}

Memory& for_host(const CommandQueue& queue, cl_mem handle, const void* host, bool writes) {
  Memory& memory = Memory::in(*queue.context, handle);
  require(host != nullptr, CL_INVALID_VALUE);
  require_host_access(memory, !writes, writes);
  return memory;
}

void enqueue_download(CommandQueue& queue, Command command, Memory& memory, std::size_t offset, std::byte* host) {
  const std::array uses{reading(memory)};
  command.uses = uses;
  command.transfer = {host, command.weight};
  queue.enqueue(command, [host, from = memory.on(queue.stream).bytes(offset, command.weight)](List& list) {
    list.read(from, {host, from.size_bytes()});
  });
}

/// `host` is the program's memory, unless the command keeps it.
void enqueue_upload(CommandQueue& queue, Command command, Memory& memory, std::size_t offset, const std::byte* host) {
  const std::array uses{writing(memory, command.weight)};
  command.uses = uses;
  if (!command.kept) command.transfer = {host, command.weight};
  queue.enqueue(command, [host, to = memory.on(queue.stream).bytes(offset, command.weight)](List& list) {
    list.write(to, {host, to.size_bytes()});
  });
}

void read_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, std::size_t offset, std::size_t size,
                 void* host, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  enqueue_download(queue, {CL_COMMAND_READ_BUFFER, {count, waits, made}, {}, size, blocking != 0},
                   for_host(queue, buffer, host, false), offset, static_cast<std::byte*>(host));
}

void write_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, std::size_t offset, std::size_t size,
                  const void* host, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  enqueue_upload(queue, {CL_COMMAND_WRITE_BUFFER, {count, waits, made}, {}, size, blocking != 0},
                 for_host(queue, buffer, host, true), offset, static_cast<const std::byte*>(host));
}

void copy_buffer(cl_command_queue handle, cl_mem source, cl_mem target, std::size_t source_offset,
                 std::size_t target_offset, std::size_t size, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  const std::array uses{reading(Memory::in(*queue.context, source)), writing(Memory::in(*queue.context, target), size)};
  queue.enqueue(
      {CL_COMMAND_COPY_BUFFER, {count, waits, made}, uses, size},
      [from = uses[0].memory->on(queue.stream).bytes(source_offset, size),
       to = uses[1].memory->on(queue.stream).bytes(target_offset, size)](List& list) { list.copy(from, to); });
}

void fill_buffer(cl_command_queue handle, cl_mem buffer, const void* pattern, std::size_t pattern_size,
                 std::size_t offset, std::size_t size, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  const std::array uses{writing(Memory::in(*queue.context, buffer), size)};
  std::array<std::byte, sizeof(cl_long16)> bytes{};
  require(pattern != nullptr && pattern_size <= bytes.size(), CL_INVALID_VALUE);
  std::memcpy(bytes.data(), pattern, pattern_size);
  queue.enqueue({CL_COMMAND_FILL_BUFFER, {count, waits, made}, uses, size},
                [bytes, pattern_size, to = uses[0].memory->on(queue.stream).bytes(offset, size)](List& list) {
                  list.fill(to, std::span(bytes).first(pattern_size));
                });
}

Region region_of(Triple sizes) {
  require(sizes != nullptr && sizes[0] > 0 && sizes[1] > 0 && sizes[2] > 0, CL_INVALID_VALUE);
  return {sizes[0], sizes[1], sizes[2]};
}

std::uint64_t volume(const Region& region) { return region.row_bytes * region.rows * region.slices; }

Layout layout_of(Triple origin, std::size_t row_pitch, std::size_t slice_pitch, const Region& region) {
  const auto step = [](std::uint64_t base, std::uint64_t count, std::uint64_t pitch) {
    std::uint64_t end = 0;
    require(!__builtin_mul_overflow(count, pitch, &end) && !__builtin_add_overflow(end, base, &end), CL_INVALID_VALUE);
    return end;
  };
  const std::uint64_t row = row_pitch != 0 ? row_pitch : region.row_bytes;
  const std::uint64_t packed_slice = step(0, region.rows, row);
  const std::uint64_t slice = slice_pitch != 0 ? slice_pitch : packed_slice;
  require(origin != nullptr && row >= region.row_bytes && slice >= packed_slice, CL_INVALID_VALUE);
  return {step(step(origin[0], origin[1], row), origin[2], slice), row, slice};
}

/// A write if `Host` is const, and otherwise a read.
template <class Host>
void transfer_rect(cl_command_queue handle, cl_mem buffer, cl_bool blocking, Triple buffer_origin, Triple host_origin,
                   Triple sizes, std::size_t buffer_row, std::size_t buffer_slice, std::size_t host_row,
                   std::size_t host_slice, Host* host, cl_uint count, const cl_event* waits, cl_event* made) {
  constexpr bool writes = std::is_const_v<Host>;
  CommandQueue& queue = CommandQueue::from(handle);
  Memory& memory = for_host(queue, buffer, host, writes);
  const std::array uses{writes ? writing(memory) : reading(memory)};
  const Region region = region_of(sizes);
  const Layout there = layout_of(buffer_origin, buffer_row, buffer_slice, region);
  const Layout here = layout_of(host_origin, host_row, host_slice, region);
  const cl_command_type type = writes ? CL_COMMAND_WRITE_BUFFER_RECT : CL_COMMAND_READ_BUFFER_RECT;
  const HostSpan transfer(host, here.offset + (region.slices - 1) * here.slice_pitch +
                                    (region.rows - 1) * here.row_pitch + region.row_bytes);
  queue.enqueue({type, {count, waits, made}, uses, volume(region), blocking != 0, nullptr, transfer},
                [=, range = memory.on(queue.stream)](List& list) {
                  if constexpr (writes) {
                    list.write_rect(range, there, {static_cast<const std::byte*>(host), unknown_size}, here, region);
                  } else {
                    list.read_rect(range, there, {static_cast<std::byte*>(host), unknown_size}, here, region);
                  }
                });
}

void copy_rect(cl_command_queue handle, cl_mem source, cl_mem target, Triple source_origin, Triple target_origin,
               Triple sizes, std::size_t source_row, std::size_t source_slice, std::size_t target_row,
               std::size_t target_slice, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  const std::array uses{reading(Memory::in(*queue.context, source)), writing(Memory::in(*queue.context, target))};
  const Region region = region_of(sizes);
  const Layout from_layout = layout_of(source_origin, source_row, source_slice, region);
  const Layout to_layout = layout_of(target_origin, target_row, target_slice, region);
  queue.enqueue({CL_COMMAND_COPY_BUFFER_RECT, {count, waits, made}, uses, volume(region)},
                [=, from = uses[0].memory->on(queue.stream), to = uses[1].memory->on(queue.stream)](List& list) {
                  list.copy_rect(from, from_layout, to, to_layout, region);
                });
}

void* map_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, cl_map_flags flags, std::size_t offset,
                 std::size_t size, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  const auto memory = Memory::in(*queue.context, buffer).shared_from_this();
  const bool discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
  require(discards || (flags & ~cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}) == 0, CL_INVALID_VALUE);
  require(size > 0 && offset <= memory->size && size <= memory->size - offset, CL_INVALID_VALUE);
  const bool writes = flags != CL_MAP_READ;
  require_host_access(*memory, (flags & CL_MAP_READ) != 0, writes);

  std::byte* const pointer = memory->mapped_base() + offset;
  const Command command{CL_COMMAND_MAP_BUFFER, {count, waits, made}, {}, size, blocking != 0};
  discards ? queue.enqueue(command) : enqueue_download(queue, command, *memory, offset, pointer);
  memory->mappings.push_back({pointer, size, writes});
  return pointer;
}

/// What an unmap sends. A program may free its own memory as soon as it has unmapped it, so those bytes are copied,
/// unless a command that has not ended may yet change them. Null if they are to be sent from where they are.
std::shared_ptr<std::byte> bytes_to_unmap(Memory& memory, const Memory::Mapping& mapping) {
  if (memory.program_memory == nullptr) return {memory.shared_from_this(), mapping.pointer};
  const HostSpan span(mapping.pointer, mapping.size);
  const auto transfers = [&](const std::shared_ptr<Stream>& stream) { return stream->last_transfer(span) != nullptr; };
  if (CommandQueue::holds_transfer(span) || std::ranges::any_of(memory.context->streams, transfers)) return nullptr;
  return host_copy(mapping.pointer, mapping.size);
}

void unmap_buffer(cl_command_queue handle, cl_mem buffer, void* pointer, cl_uint count, const cl_event* waits,
                  cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  const auto memory = Memory::in(*queue.context, buffer).shared_from_this();
  const auto find = [&] { return std::ranges::find(memory->mappings, pointer, &Memory::Mapping::pointer); };
  require(find() != memory->mappings.end(), CL_INVALID_VALUE);
  const Memory::Mapping mapping = *find();
  Command command{CL_COMMAND_UNMAP_MEM_OBJECT, {count, waits, made}};
  if (mapping.writes) {
    const auto bytes = bytes_to_unmap(*memory, mapping);
    command.weight = mapping.size;
    command.kept = bytes;
    enqueue_upload(queue, command, *memory, mapping.pointer - memory->mapped_base(),
                   bytes ? bytes.get() : mapping.pointer);
  } else {
    // Earlier commands may still be sending from the mapping.
    command.kept = memory;
    queue.enqueue(command);
  }
  // Other threads may have mapped or unmapped while this one waited for room on the device.
  if (const auto same = find(); same != memory->mappings.end()) memory->mappings.erase(same);
}

void migrate_buffers(cl_command_queue handle, cl_uint buffer_count, const cl_mem* buffers, cl_mem_migration_flags flags,
                     cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  constexpr cl_mem_migration_flags known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
  require(buffer_count > 0 && buffers != nullptr && (flags & ~known) == 0, CL_INVALID_VALUE);
  std::vector<Use> uses;
  for (cl_mem buffer : std::span(buffers, buffer_count)) {
    Memory& memory = Memory::in(*queue.context, buffer);
    // The host sees a buffer only by reading or mapping it, which fetches it anyway.
    if ((flags & CL_MIGRATE_MEM_OBJECT_HOST) != 0) continue;
    memory.on(queue.stream);
    uses.push_back(flags != 0 ? writing(memory, memory.size) : reading(memory));
  }
  queue.enqueue({CL_COMMAND_MIGRATE_MEM_OBJECTS, {count, waits, made}, uses});
}

}  // namespace

void add_transfer_calls(cl_icd_dispatch& table) {
  table.clEnqueueReadBuffer = Entry<read_buffer>::act;
  table.clEnqueueWriteBuffer = Entry<write_buffer>::act;
  table.clEnqueueCopyBuffer = Entry<copy_buffer>::act;
  table.clEnqueueFillBuffer = Entry<fill_buffer>::act;
  table.clEnqueueReadBufferRect = Entry<transfer_rect<void>>::act;
  table.clEnqueueWriteBufferRect = Entry<transfer_rect<const void>>::act;
  table.clEnqueueCopyBufferRect = Entry<copy_rect>::act;
  table.clEnqueueMapBuffer = Entry<map_buffer>::make;
  table.clEnqueueUnmapMemObject = Entry<unmap_buffer>::act;
  table.clEnqueueMigrateMemObjects = Entry<migrate_buffers>::act;
}

}  // namespace clpool::icd
