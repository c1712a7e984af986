#include "coordinator/icd/objects/image.hpp"

#include "coordinator/icd/objects/memory.hpp"

namespace clpool::icd {
namespace {

std::optional<ImageType> image_type_from(cl_mem_object_type type) {
  if (type < CL_MEM_OBJECT_IMAGE2D || type > CL_MEM_OBJECT_IMAGE1D_BUFFER) return {};
  return static_cast<ImageType>(type - CL_MEM_OBJECT_IMAGE2D + std::to_underlying(ImageType::image2d));
}

ImageFormat format_from(const cl_image_format* given) {
  require(given != nullptr, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
  const ImageFormat format{static_cast<ChannelOrder>(given->image_channel_order),
                           static_cast<ChannelType>(given->image_channel_data_type)};
  // Those that later versions of OpenCL added are valid, but no device has them.
  const auto is_known = [](cl_uint value, cl_uint first, cl_uint last) { return value >= first && value <= last; };
  const bool is_later = (is_known(given->image_channel_order, CL_Rx, CL_ABGR) &&
                         is_known(given->image_channel_data_type, CL_SNORM_INT8, CL_UNORM_INT_101010_2)) ||
                        (format.order == ChannelOrder::rgba && given->image_channel_data_type == CL_UNORM_INT_101010_2);
  require(element_size(format) != 0, is_later ? CL_IMAGE_FORMAT_NOT_SUPPORTED : CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
  return format;
}

cl_image_format opencl_format(ImageFormat format) {
  return {std::to_underlying(format.order), std::to_underlying(format.type)};
}

ImageShape shape_from(ImageFormat format, const cl_image_desc* description) {
  const auto type = description != nullptr ? image_type_from(description->image_type) : std::nullopt;
  require(type && description->num_mip_levels == 0 && description->num_samples == 0, CL_INVALID_IMAGE_DESCRIPTOR);
  ImageShape shape{*type, format, description->image_width};
  if (has_height(*type)) shape.height = description->image_height;
  if (type == ImageType::image3d) shape.depth = description->image_depth;
  if (type == ImageType::image1d_array) shape.height = description->image_array_size;
  if (type == ImageType::image2d_array) shape.depth = description->image_array_size;
  require(shape.width > 0 && shape.height > 0 && shape.depth > 0, CL_INVALID_IMAGE_DESCRIPTOR);
  return shape;
}

Pixels largest_image(const PoolDevice& device, ImageType type) {
  const std::size_t width = device.image_limit(CL_DEVICE_IMAGE2D_MAX_WIDTH);
  const std::size_t layers = device.image_limit(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE);
  switch (type) {
    case ImageType::image1d_buffer:
      return {device.image_limit(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), 1, 1};
    case ImageType::image1d:
    case ImageType::image1d_array:
      return {width, layers, 1};
    case ImageType::image3d:
      return {device.image_limit(CL_DEVICE_IMAGE3D_MAX_WIDTH), device.image_limit(CL_DEVICE_IMAGE3D_MAX_HEIGHT),
              device.image_limit(CL_DEVICE_IMAGE3D_MAX_DEPTH)};
    default:
      return {width, device.image_limit(CL_DEVICE_IMAGE2D_MAX_HEIGHT), layers};
  }
}

/// Throws the most telling reason, unless one of the context's devices can hold the image.
void require_device_for(const Memory& image) {
  cl_int reason = CL_INVALID_OPERATION;
  for (const auto& stream : image.context->streams) {
    const cl_int status = stream->device.image_status(*image.shape, image.flags);
    if (status == CL_SUCCESS) return;
    if (status != CL_INVALID_OPERATION) reason = status;
  }
  throw Status{reason};
}

void lay_on_buffer(Memory& image, cl_mem handle, const void* host) {
  Memory& buffer = Memory::from(handle, CL_INVALID_IMAGE_DESCRIPTOR);
  require(!buffer.shape && buffer.context == image.context && image.size <= buffer.size, CL_INVALID_IMAGE_DESCRIPTOR);
  image.share_contents(buffer, 0);
  require(host == nullptr, CL_INVALID_HOST_PTR);
}

HostBlock initial_pixels(const Memory& image, const cl_image_desc& description, const void* host) {
  const ImageShape& shape = *image.shape;
  const std::size_t row = description.image_row_pitch;
  const std::size_t slice = has_slices(shape.type) ? description.image_slice_pitch : 0;
  require(host != nullptr || (row == 0 && slice == 0), CL_INVALID_IMAGE_DESCRIPTOR);
  require(row % element_size(shape.format) == 0, CL_INVALID_IMAGE_DESCRIPTOR);
  const Region region = image.bytes_of(image.whole());
  const HostBlock pixels(host, region, image_pitches(shape.type, region, row, slice, CL_INVALID_IMAGE_DESCRIPTOR));
  require(pixels.bytes().size() >= image.size, CL_INVALID_IMAGE_DESCRIPTOR);
  return pixels;
}

cl_mem create_image_with_properties(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                                    const cl_image_format* format, const cl_image_desc* description, void* host) {
  const auto image = Memory::make(context, properties, flags);
  const ImageShape& shape = image->shape.emplace(shape_from(format_from(format), description));
  require_device_for(*image);
  image->size = shape.size_bytes();
  if (shape.type == ImageType::image1d_buffer) {
    lay_on_buffer(*image, description->buffer, host);
  } else {
    // The first is for the absence of cl_khr_image2d_from_buffer.
    require(description->buffer == nullptr,
            shape.type == ImageType::image2d ? CL_INVALID_OPERATION : CL_INVALID_IMAGE_DESCRIPTOR);
    image->own_contents(initial_pixels(*image, *description, host));
  }
  return image->hand_out();
}

cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                    const cl_image_desc* description, void* host) {
  return create_image_with_properties(context, nullptr, flags, format, description, host);
}

/// The calls of OpenCL 1.1 have one status for all that is wrong with sizes and pitches.
cl_mem create_legacy_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                           const cl_image_desc& description, void* host) try {
  return create_image(context, flags, format, &description, host);
} catch (const Status& status) {
  throw Status{status.code == CL_INVALID_IMAGE_DESCRIPTOR ? CL_INVALID_IMAGE_SIZE : status.code};
}

cl_mem create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format* format, std::size_t width,
                       std::size_t height, std::size_t row_pitch, void* host) {
  return create_legacy_image(context, flags, format, {CL_MEM_OBJECT_IMAGE2D, width, height, 0, 0, row_pitch}, host);
}

cl_mem create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format* format, std::size_t width,
                       std::size_t height, std::size_t depth, std::size_t row_pitch, std::size_t slice_pitch,
                       void* host) {
  return create_legacy_image(context, flags, format,
                             {CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, row_pitch, slice_pitch}, host);
}

void list_image_formats(cl_context handle, cl_mem_flags flags, cl_mem_object_type object_type, cl_uint room,
                        cl_image_format* formats, cl_uint* count) {
  const Context& context = Context::from(handle);
  require_memory_flags(flags & ~cl_mem_flags{CL_MEM_KERNEL_READ_AND_WRITE});
  const auto type = image_type_from(object_type);
  require(type && (formats == nullptr || room > 0), CL_INVALID_VALUE);
  const auto serves = [&](const ImageSupport& support) {
    return support.type == type && (flags & CL_MEM_KERNEL_READ_AND_WRITE) == 0 &&
           (support.readable || (flags & CL_MEM_WRITE_ONLY) != 0) &&
           (support.writable || (flags & CL_MEM_READ_ONLY) != 0);
  };
  std::vector<ImageFormat> all;
  for (const auto& stream : context.streams) {
    for (const ImageSupport& support : stream->device.description.image_formats) {
      if (serves(support) && !std::ranges::contains(all, support.format)) all.push_back(support.format);
    }
  }
  if (count != nullptr) *count = static_cast<cl_uint>(all.size());
  all.resize(formats != nullptr ? std::min<std::size_t>(room, all.size()) : 0);
  std::ranges::transform(all, formats, opencl_format);
}

Info image_info(cl_mem handle, cl_image_info query) {
  const Memory& image = Memory::from(handle);
  require(image.shape.has_value(), CL_INVALID_MEM_OBJECT);
  const auto& [type, format, width, height, depth] = *image.shape;
  switch (query) {
    case CL_IMAGE_FORMAT:
      return info<cl_image_format>(opencl_format(format));
    case CL_IMAGE_ELEMENT_SIZE:
      return info<std::size_t>(element_size(format));
    case CL_IMAGE_ROW_PITCH:
      return info<std::size_t>(image.pitches.row_pitch);
    case CL_IMAGE_SLICE_PITCH:
      return info<std::size_t>(opencl_slice_pitch(type, image.pitches));
    case CL_IMAGE_WIDTH:
      return info<std::size_t>(width);
    case CL_IMAGE_HEIGHT:
      return info<std::size_t>(has_height(type) ? height : 0);
    case CL_IMAGE_DEPTH:
      return info<std::size_t>(type == ImageType::image3d ? depth : 0);
    case CL_IMAGE_ARRAY_SIZE:
      return info<std::size_t>(type == ImageType::image1d_array   ? height
                               : type == ImageType::image2d_array ? depth
                                                                  : 0);
    case CL_IMAGE_BUFFER:
      return info<cl_mem>(image.parent.get());
    case CL_IMAGE_NUM_MIP_LEVELS:
    case CL_IMAGE_NUM_SAMPLES:
      return info<cl_uint>(0);
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

}  // namespace

Layout image_pitches(ImageType type, const Region& region, std::size_t row_pitch, std::size_t slice_pitch,
                     cl_int if_short) {
  if (type != ImageType::image1d_array)
    return pitches_for(region, row_pitch, has_slices(type) ? slice_pitch : 0, if_short);
  const Layout layer = pitches_for({region.row_bytes}, row_pitch, slice_pitch, if_short);
  return pitches_for(region, layer.slice_pitch, 0, if_short);
}

std::size_t opencl_slice_pitch(ImageType type, const Layout& pitches) {
  return type == ImageType::image1d_array ? pitches.row_pitch : has_slices(type) ? pitches.slice_pitch : 0;
}

cl_int PoolDevice::image_status(const ImageShape& shape, cl_mem_flags flags) const {
  if (!has_images()) return CL_INVALID_OPERATION;
  const auto [width, height, depth] = largest_image(*this, shape.type);
  if (shape.width > width || shape.height > height || shape.depth > depth) return CL_INVALID_IMAGE_SIZE;
  // CL_MEM_READ_WRITE is also the default, so a launch is left to find out which of the two the program needs.
  const auto serves = [&](const ImageSupport& support) {
    return support.type == shape.type && support.format == shape.format &&
           (support.readable || (flags & CL_MEM_READ_ONLY) == 0) &&
           (support.writable || (flags & CL_MEM_WRITE_ONLY) == 0);
  };
  if (std::ranges::none_of(description.image_formats, serves)) return CL_IMAGE_FORMAT_NOT_SUPPORTED;
  const std::uint64_t most_pixels = largest_buffer() / element_size(shape.format);
  return shape.width * shape.height <= most_pixels / shape.depth ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

void add_image_calls(cl_icd_dispatch& table) {
  table.clCreateImage = Entry<create_image>::make;
  table.clCreateImageWithProperties = Entry<create_image_with_properties>::make;
  table.clCreateImage2D = Entry<create_image_2d>::make;
  table.clCreateImage3D = Entry<create_image_3d>::make;
  table.clGetSupportedImageFormats = Entry<list_image_formats>::act;
  table.clGetImageInfo = Entry<image_info>::query;
}

}  // namespace clpool::icd
