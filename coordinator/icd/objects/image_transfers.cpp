// The commands on images.

#include "coordinator/icd/objects/image.hpp"
#include "coordinator/icd/objects/transfers.hpp"

namespace clpool::icd {
namespace {

/// OpenCL and the library agree on the coordinates: an array's index follows the last of its own.
ImageRegion region_in(const Memory& image, Triple origin, Triple sizes) {
  require(origin != nullptr && sizes != nullptr, CL_INVALID_VALUE);
  const ImageRegion region{{origin[0], origin[1], origin[2]}, {sizes[0], sizes[1], sizes[2]}};
  image.require_within(region);
  return region;
}

/// A write if `Host` is const, and otherwise a read.
template <class Host>
void transfer_image(cl_command_queue handle, cl_mem object, cl_bool blocking, Triple origin, Triple sizes,
                    std::size_t row_pitch, std::size_t slice_pitch, Host* host, cl_uint count, const cl_event* waits,
                    cl_event* made) {
  constexpr bool writes = std::is_const_v<Host>;
  CommandQueue& queue = CommandQueue::from(handle);
  Memory& image = Memory::image_in(*queue.context, object);
  require(host != nullptr, CL_INVALID_VALUE);
  require_host_access(image, !writes, writes);
  const ImageRegion region = region_in(image, origin, sizes);
  const Region bytes = image.bytes_of(region);
  const HostBlock block(host, bytes, image_pitches(image.shape->type, bytes, row_pitch, slice_pitch, CL_INVALID_VALUE));
  const Command command{.type = writes ? CL_COMMAND_WRITE_IMAGE : CL_COMMAND_READ_IMAGE,
                        .events = {count, waits, made},
                        .blocking = blocking != 0};
  (writes ? enqueue_upload : enqueue_download)(queue, command, image, region, block);
}

void copy_image(cl_command_queue handle, cl_mem source_handle, cl_mem target_handle, Triple source_origin,
                Triple target_origin, Triple sizes, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  Memory& source = Memory::image_in(*queue.context, source_handle);
  Memory& target = Memory::image_in(*queue.context, target_handle);
  require(source.shape->format == target.shape->format, CL_IMAGE_FORMAT_MISMATCH);
  const ImageRegion from = region_in(source, source_origin, sizes);
  const ImageRegion to = region_in(target, target_origin, sizes);
  const std::uint64_t size = volume(source.bytes_of(from));
  std::array uses{Use::reading(source), Use::writing(target, size)};
  queue.enqueue({CL_COMMAND_COPY_IMAGE, {count, waits, made}, uses, size}, [=](List& list, Uses placed) {
    list.copy_image(placed[0].image(), from, placed[1].image(), to.origin);
  });
}

void copy_image_to_buffer(cl_command_queue handle, cl_mem source, cl_mem target, Triple origin, Triple sizes,
                          std::size_t offset, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  Memory& image = Memory::image_in(*queue.context, source);
  Memory& buffer = Memory::buffer_in(*queue.context, target);
  require(image.parent.get() != &buffer, CL_INVALID_MEM_OBJECT);
  const ImageRegion region = region_in(image, origin, sizes);
  const std::uint64_t size = volume(image.bytes_of(region));
  std::array uses{Use::reading(image), Use::writing(buffer, size)};
  queue.enqueue({CL_COMMAND_COPY_IMAGE_TO_BUFFER, {count, waits, made}, uses, size}, [=](List& list, Uses placed) {
    list.copy_from_image(placed[0].image(), region, placed[1].bytes(offset, size));
  });
}

void copy_buffer_to_image(cl_command_queue handle, cl_mem source, cl_mem target, std::size_t offset, Triple origin,
                          Triple sizes, cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  Memory& buffer = Memory::buffer_in(*queue.context, source);
  Memory& image = Memory::image_in(*queue.context, target);
  require(image.parent.get() != &buffer, CL_INVALID_MEM_OBJECT);
  const ImageRegion region = region_in(image, origin, sizes);
  const std::uint64_t size = volume(image.bytes_of(region));
  std::array uses{Use::reading(buffer), Use::writing(image, size)};
  queue.enqueue({CL_COMMAND_COPY_BUFFER_TO_IMAGE, {count, waits, made}, uses, size}, [=](List& list, Uses placed) {
    list.copy_to_image(placed[0].bytes(offset, size), placed[1].image(), region);
  });
}

template <class Channel>
Color four_of(const void* channels) {
  std::array<Channel, 4> color{};
  std::memcpy(color.data(), channels, sizeof color);
  return color;
}

Color color_for(ChannelType type, const void* channels) {
  require(channels != nullptr, CL_INVALID_VALUE);
  if (type >= ChannelType::i8 && type <= ChannelType::i32) return four_of<cl_int>(channels);
  if (type >= ChannelType::u8 && type <= ChannelType::u32) return four_of<cl_uint>(channels);
  return four_of<cl_float>(channels);
}

void fill_image(cl_command_queue handle, cl_mem object, const void* channels, Triple origin, Triple sizes,
                cl_uint count, const cl_event* waits, cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  Memory& image = Memory::image_in(*queue.context, object);
  const Color color = color_for(image.shape->format.type, channels);
  const ImageRegion region = region_in(image, origin, sizes);
  const std::uint64_t size = volume(image.bytes_of(region));
  std::array uses{Use::writing(image, size)};
  queue.enqueue({CL_COMMAND_FILL_IMAGE, {count, waits, made}, uses, size},
                [=](List& list, Uses placed) { list.fill_image(placed[0].image(), region, color); });
}

void* map_image(cl_command_queue handle, cl_mem object, cl_bool blocking, cl_map_flags flags, Triple origin,
                Triple sizes, std::size_t* row_pitch, std::size_t* slice_pitch, cl_uint count, const cl_event* waits,
                cl_event* made) {
  CommandQueue& queue = CommandQueue::from(handle);
  Memory& image = Memory::image_in(*queue.context, object);
  const ImageType type = image.shape->type;
  require(row_pitch != nullptr && (slice_pitch != nullptr || !has_slices(type)), CL_INVALID_VALUE);
  const Command command{.type = CL_COMMAND_MAP_IMAGE, .events = {count, waits, made}, .blocking = blocking != 0};
  const HostBlock host = enqueue_map(queue, command, image, region_in(image, origin, sizes), flags);
  *row_pitch = host.pitches.row_pitch;
  if (slice_pitch != nullptr) *slice_pitch = opencl_slice_pitch(type, host.pitches);
  return host.start;
}

}  // namespace

void add_image_transfer_calls(cl_icd_dispatch& table) {
  table.clEnqueueReadImage = Entry<transfer_image<void>>::act;
  table.clEnqueueWriteImage = Entry<transfer_image<const void>>::act;
  table.clEnqueueCopyImage = Entry<copy_image>::act;
  table.clEnqueueCopyImageToBuffer = Entry<copy_image_to_buffer>::act;
  table.clEnqueueCopyBufferToImage = Entry<copy_buffer_to_image>::act;
  table.clEnqueueFillImage = Entry<fill_image>::act;
  table.clEnqueueMapImage = Entry<map_image>::make;
}

}  // namespace clpool::icd
