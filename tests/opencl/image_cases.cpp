#include <algorithm>
#include <cstring>

#include "tests/opencl/rig.hpp"

namespace {

/// A pixel of this format is one int.
constexpr cl_image_format four_bytes{CL_RGBA, CL_UNSIGNED_INT8};
constexpr cl_image_format four_floats{CL_RGBA, CL_FLOAT};
constexpr Triple corner{0, 0, 0};

/// An image's type, and its size with the layers as the dimension after the last.
struct Kind {
  cl_mem_object_type type;
  Triple size;
  const char* name;
  const char* coordinates;

  size_t pixels() const { return size[0] * size[1] * size[2]; }
  bool has_slices() const { return size[2] > 1 || type == CL_MEM_OBJECT_IMAGE1D_ARRAY; }
  /// OpenCL's slice pitch in bytes, for these distances in pixels between rows and between planes.
  size_t slice_pitch(size_t row, size_t plane) const { return !has_slices() ? 0 : 4 * (size[2] > 1 ? plane : row); }

  cl_image_desc description() const {
    const size_t layers = type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? size[1] : size[2];
    return {type, size[0], size[1], size[2], layers};
  }
  // A box that touches no edge.
  Triple inner_origin() const { return {1, size[1] > 1 ? 1U : 0U, size[2] > 1 ? 1U : 0U}; }
  Triple inner_size() const { return {size[0] - 2, size[1] > 1 ? size[1] - 2 : 1, size[2] > 1 ? size[2] - 2 : 1}; }
  /// Calls `visit` with each of that box's pixels: its index in the image, and its place in the box.
  void for_inner(const auto& visit) const {
    const Triple origin = inner_origin();
    const Triple count = inner_size();
    for (size_t z = 0; z < count[2]; ++z) {
      for (size_t y = 0; y < count[1]; ++y) {
        for (size_t x = 0; x < count[0]; ++x)
          visit(((z + origin[2]) * size[1] + y + origin[1]) * size[0] + x + origin[0], x, y, z);
      }
    }
  }
};

constexpr std::array<Kind, 6> kinds{{
    {CL_MEM_OBJECT_IMAGE1D, {7, 1, 1}, "image1d_t", "x"},
    {CL_MEM_OBJECT_IMAGE1D_BUFFER, {7, 1, 1}, "image1d_buffer_t", "x"},
    {CL_MEM_OBJECT_IMAGE1D_ARRAY, {7, 5, 1}, "image1d_array_t", "(int2)(x, y)"},
    {CL_MEM_OBJECT_IMAGE2D, {7, 5, 1}, "image2d_t", "(int2)(x, y)"},
    {CL_MEM_OBJECT_IMAGE2D_ARRAY, {7, 5, 4}, "image2d_array_t", "(int4)(x, y, z, 0)"},
    {CL_MEM_OBJECT_IMAGE3D, {7, 5, 4}, "image3d_t", "(int4)(x, y, z, 0)"},
}};
constexpr const Kind& flat = kinds[3];

struct ImageRig : Rig {
  cl_mem image(const cl_image_desc& description, cl_mem_flags flags = 0, void* host = nullptr,
               const cl_image_format& format = four_bytes) {
    return make(clReleaseMemObject, clCreateImage, context, flags, &format, &description, host);
  }
  cl_mem image(const Kind& kind, Ints values) {
    cl_image_desc description = kind.description();
    if (kind.type != CL_MEM_OBJECT_IMAGE1D_BUFFER) return image(description, CL_MEM_COPY_HOST_PTR, values.data());
    description.buffer = buffer(values);
    return image(description);
  }
  Ints pixels(cl_mem from, const Kind& kind, cl_command_queue on = nullptr) const {
    Ints values(kind.pixels(), -1);
    OK(clEnqueueReadImage(on != nullptr ? on : queue, from, CL_TRUE, corner.data(), kind.size.data(), 0, 0,
                          values.data(), NO_EVENTS));
    return values;
  }
  cl_kernel built(const std::string& text) {
    cl_program made = program(text.c_str());
    OK(clBuildProgram(made, 1, devices.data(), nullptr, nullptr, nullptr));
    return kernel("k", made);
  }
};

}  // namespace

TEST_CASE_METHOD(ImageRig, "images of every type are read and written with pitches") {
  const Kind kind = kinds.at(GENERATE(0, 1, 2, 3, 4, 5));
  INFO(kind.name);
  Ints expected = counting(kind.pixels());
  cl_mem picture = image(kind, expected);
  const Triple origin = kind.inner_origin();
  const Triple size = kind.inner_size();
  constexpr size_t row = 9;
  constexpr size_t plane = 40;

  Ints host(100, -1);
  Ints wanted = host;
  kind.for_inner([&](size_t at, size_t x, size_t y, size_t z) { wanted[z * plane + y * row + x] = expected[at]; });
  OK(clEnqueueReadImage(queue, picture, CL_TRUE, origin.data(), size.data(), 4 * row, kind.slice_pitch(row, plane),
                        host.data(), NO_EVENTS));
  CHECK(host == wanted);

  host = counting(100, 1000);
  kind.for_inner([&](size_t at, size_t x, size_t y, size_t z) { expected[at] = host[z * plane + y * row + x]; });
  OK(clEnqueueWriteImage(queue, picture, CL_FALSE, origin.data(), size.data(), 4 * row, kind.slice_pitch(row, plane),
                         host.data(), NO_EVENTS));
  CHECK(pixels(picture, kind) == expected);
  CHECK(pixels(picture, kind, other_queue) == expected);
}

TEST_CASE_METHOD(ImageRig, "images of every type are filled, and copied to images and through buffers") {
  const Kind kind = kinds.at(GENERATE(0, 1, 2, 3, 4, 5));
  INFO(kind.name);
  const Triple origin = kind.inner_origin();
  const Triple size = kind.inner_size();
  cl_mem source = image(kind, counting(kind.pixels()));
  Ints moved(kind.pixels(), -1);
  Ints filled = counting(kind.pixels());
  Ints packed{0};
  kind.for_inner([&](size_t at, size_t x, size_t y, size_t z) {
    packed.push_back(moved[(z * kind.size[1] + y) * kind.size[0] + x] = static_cast<int>(at));
    filled[at] = 0x04FF0201;
  });

  cl_mem target = image(kind, Ints(kind.pixels(), -1));
  OK(clEnqueueCopyImage(queue, source, target, origin.data(), corner.data(), size.data(), NO_EVENTS));
  CHECK(pixels(target, kind) == moved);

  cl_mem between = buffer(Ints(packed.size()));
  target = image(kind, Ints(kind.pixels(), -1));
  OK(clEnqueueCopyImageToBuffer(queue, source, between, origin.data(), size.data(), 4, NO_EVENTS));
  OK(clEnqueueCopyBufferToImage(queue, between, target, 4, corner.data(), size.data(), NO_EVENTS));
  CHECK(read(between) == packed);
  CHECK(pixels(target, kind) == moved);

  const cl_uint4 color{{1, 2, 300, 4}};
  OK(clEnqueueFillImage(queue, source, &color, origin.data(), size.data(), NO_EVENTS));
  CHECK(pixels(source, kind) == filled);
}

TEST_CASE_METHOD(ImageRig, "an image takes the program's pitches, and is mapped with them if it uses that memory") {
  const Kind kind = kinds.at(GENERATE(0, 2, 3, 4, 5));
  const bool uses = GENERATE(false, true);
  INFO(kind.name << (uses ? " uses" : " copies"));
  constexpr size_t row = 10;
  constexpr size_t plane = 60;
  Ints host = counting(240);
  Ints expected;
  for (size_t i = 0; i < kind.pixels(); ++i)
    expected.push_back(host[i % 7 + i / 7 % kind.size[1] * row + i / 7 / kind.size[1] * plane]);
  cl_image_desc description = kind.description();
  description.image_row_pitch = 4 * (kind.type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 8 : row);
  description.image_slice_pitch = kind.slice_pitch(row, plane);
  cl_mem picture = image(description, uses ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR, host.data());
  CHECK(pixels(picture, kind) == expected);

  expected = counting(kind.pixels(), 500);
  OK(clEnqueueWriteImage(queue, picture, CL_TRUE, corner.data(), kind.size.data(), 0, 0, expected.data(), NO_EVENTS));
  const Triple origin = kind.inner_origin();
  size_t row_pitch = 0;
  size_t slice_pitch = 1;
  cl_int status = 1;
  auto* mapped =
      static_cast<int*>(clEnqueueMapImage(queue, picture, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, origin.data(),
                                          kind.inner_size().data(), &row_pitch, &slice_pitch, NO_EVENTS, &status));
  OK(status);
  CHECK(query<cl_uint>(clGetMemObjectInfo, picture, CL_MEM_MAP_COUNT) == 1);
  CHECK(slice_pitch == (uses ? kind.slice_pitch(row, plane) : kind.slice_pitch(7, 35)));
  if (uses) CHECK(mapped == &host[origin[0] + origin[1] * row + origin[2] * plane]);
  kind.for_inner([&](size_t at, size_t x, size_t y, size_t z) {
    int& pixel =
        mapped[x + (y * (kind.type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? slice_pitch : row_pitch) + z * slice_pitch) / 4];
    CHECK(pixel == expected[at]);
    expected[at] = pixel = -pixel;
  });
  OK(clEnqueueUnmapMemObject(queue, picture, mapped, NO_EVENTS));
  CHECK(pixels(picture, kind) == expected);
  if (uses) CHECK(host[8] == 8);
}

TEST_CASE_METHOD(ImageRig, "kernels read and write images of every type") {
  const Kind kind = kinds.at(GENERATE(0, 1, 2, 3, 4, 5));
  INFO(kind.name);
  if (kind.type == CL_MEM_OBJECT_IMAGE3D &&
      !has(query_text(clGetDeviceInfo, devices[0], CL_DEVICE_EXTENSIONS), "cl_khr_3d_image_writes"))
    return;
  const std::string name = kind.name;
  cl_kernel shift = built("#define AT " + std::string(kind.coordinates) + R"(
    #ifdef cl_khr_3d_image_writes
    #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    #endif
    kernel void k(read_only )" +
                          name + " in, write_only " + name + R"( out) {
      int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
      write_imageui(out, AT, read_imageui(in, AT).wxyz + (uint4)(get_image_width(in), 0, 0, 0));
    })");
  Ints expected = counting(kind.pixels());
  cl_mem target = image(kind, expected);
  bind(shift, 0, image(kind, expected));
  bind(shift, 1, target);
  OK(clEnqueueNDRangeKernel(queue, shift, 3, nullptr, kind.size.data(), nullptr, NO_EVENTS));
  for (int& pixel : expected) pixel = pixel * 256 + 7;
  CHECK(pixels(target, kind, other_queue) == expected);
  CHECK(reports().empty());
}

TEST_CASE_METHOD(ImageRig, "an image on a part of a buffer shares its bytes") {
  const size_t start = GENERATE(0, 1) * query<cl_uint>(clGetDeviceInfo, devices[0], CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 32;
  Ints expected = counting(start + 10);
  cl_mem whole = buffer(expected);
  cl_image_desc description = kinds[1].description();
  description.buffer = part(whole, {4 * start, 4 * 8});
  cl_mem line = image(description);
  CHECK(query<cl_mem>(clGetImageInfo, line, CL_IMAGE_BUFFER) == description.buffer);
  CHECK(query<cl_mem>(clGetMemObjectInfo, line, CL_MEM_ASSOCIATED_MEMOBJECT) == description.buffer);
  CHECK(query<size_t>(clGetMemObjectInfo, line, CL_MEM_OFFSET) == 0);
  CHECK(pixels(line, kinds[1]) == counting(7, static_cast<int>(start)));

  cl_kernel mark =
      built("kernel void k(write_only image1d_buffer_t out) { write_imageui(out, 2, (uint4)(1, 2, 3, 4)); }");
  bind(mark, 0, line);
  // PoCL 3 has no images on sub-buffers for its kernels.
  if (start > 0 && query_text(clGetDeviceInfo, devices[0], CL_DEVICE_NAME).starts_with("pthread")) {
    const cl_uint4 color{{1, 2, 3, 4}};
    OK(clEnqueueFillImage(queue, line, &color, Triple{2, 0, 0}.data(), Triple{1, 1, 1}.data(), NO_EVENTS));
  } else {
    OK(clEnqueueTask(queue, mark, NO_EVENTS));
  }
  expected[start + 2] = 0x04030201;
  CHECK(read(whole) == expected);
  size_t pitch = 0;
  void* mapped = clEnqueueMapImage(queue, line, CL_TRUE, CL_MAP_READ, Triple{2, 0, 0}.data(), Triple{2, 1, 1}.data(),
                                   &pitch, nullptr, NO_EVENTS, nullptr);
  CHECK(std::memcmp(mapped, &expected[start + 2], 8) == 0);
  OK(clEnqueueUnmapMemObject(queue, line, mapped, NO_EVENTS));

  description.image_width = 9;
  CHECK(status_of(clCreateImage, context, 0, &four_bytes, &description, nullptr) == CL_INVALID_IMAGE_DESCRIPTOR);
}

TEST_CASE_METHOD(ImageRig, "a sampler's settings reach the kernel") {
  struct Case {
    cl_bool normalized;
    cl_addressing_mode addressing;
    cl_filter_mode filter;
    float x;
    int expected;
  };
  std::array<cl_float4, 4> steps{{{{10}}, {{20}}, {{40}}, {{80}}}};
  cl_mem ramp = make(clReleaseMemObject, clCreateImage2D, context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                     &four_floats, 4, 1, 0, steps.data());
  cl_kernel sample = built(R"(kernel void k(global int* out, image2d_t in, sampler_t how, float x) {
    *out = round(read_imagef(in, how, (float2)(x, 0.5f)).x);
  })");
  cl_mem out = buffer({0});
  bind(sample, 0, out);
  bind(sample, 1, ramp);
  for (const Case& each : {Case{CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, 2.5F, 40},
                           Case{CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, 9, 0},
                           Case{CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, 9, 80},
                           Case{CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, 2, 30},
                           Case{CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST, 1.375F, 20},
                           Case{CL_TRUE, CL_ADDRESS_MIRRORED_REPEAT, CL_FILTER_NEAREST, 1.375F, 40}}) {
    cl_sampler sampler =
        make(clReleaseSampler, clCreateSampler, context, each.normalized, each.addressing, each.filter);
    CHECK(query<cl_bool>(clGetSamplerInfo, sampler, CL_SAMPLER_NORMALIZED_COORDS) == each.normalized);
    CHECK(query<cl_addressing_mode>(clGetSamplerInfo, sampler, CL_SAMPLER_ADDRESSING_MODE) == each.addressing);
    CHECK(query<cl_filter_mode>(clGetSamplerInfo, sampler, CL_SAMPLER_FILTER_MODE) == each.filter);
    OK(clSetKernelArg(sample, 2, sizeof(cl_sampler), &sampler));
    OK(clSetKernelArg(sample, 3, sizeof each.x, &each.x));
    OK(clEnqueueTask(queue, sample, NO_EVENTS));
    CHECK(read(out) == Ints{each.expected});
  }
  CHECK(reports().empty());

  std::vector<cl_sampler_properties> words{CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0};
  cl_sampler linear = make(clReleaseSampler, clCreateSamplerWithProperties, context, words.data());
  CHECK(query_all<cl_sampler_properties>(clGetSamplerInfo, linear, CL_SAMPLER_PROPERTIES) == words);
  CHECK(query<cl_addressing_mode>(clGetSamplerInfo, linear, CL_SAMPLER_ADDRESSING_MODE) == CL_ADDRESS_CLAMP);
  words[0] = CL_SAMPLER_MIP_FILTER_MODE;
  CHECK(status_of(clCreateSamplerWithProperties, context, words.data()) == CL_INVALID_VALUE);
  CHECK(status_of(clCreateSampler, context, CL_TRUE, 0, CL_FILTER_LINEAR) == CL_INVALID_VALUE);
}

TEST_CASE_METHOD(ImageRig, "image arguments are described and checked") {
  cl_kernel taker = built("kernel void k(image2d_t in, write_only image2d_t out, sampler_t how, global int* p) {}");
  const auto asked = [&](cl_uint index, cl_kernel_arg_info what) {
    return query<cl_uint>(clGetKernelArgInfo, taker, index, what);
  };
  CHECK(asked(0, CL_KERNEL_ARG_ACCESS_QUALIFIER) == CL_KERNEL_ARG_ACCESS_READ_ONLY);
  CHECK(asked(1, CL_KERNEL_ARG_ACCESS_QUALIFIER) == CL_KERNEL_ARG_ACCESS_WRITE_ONLY);
  CHECK(asked(2, CL_KERNEL_ARG_ACCESS_QUALIFIER) == CL_KERNEL_ARG_ACCESS_NONE);
  CHECK(asked(1, CL_KERNEL_ARG_ADDRESS_QUALIFIER) == CL_KERNEL_ARG_ADDRESS_GLOBAL);
  CHECK(query_text(clGetKernelArgInfo, taker, 0, CL_KERNEL_ARG_TYPE_NAME) == "image2d_t");
  CHECK(query_text(clGetKernelArgInfo, taker, 2, CL_KERNEL_ARG_TYPE_NAME) == "sampler_t");

  const auto set = [&](cl_uint index, cl_mem value) { return clSetKernelArg(taker, index, sizeof(cl_mem), &value); };
  cl_mem readable = image(flat.description(), CL_MEM_READ_ONLY);
  OK(set(0, readable));
  CHECK(set(1, readable) == CL_INVALID_ARG_VALUE);
  CHECK(set(2, readable) == CL_INVALID_SAMPLER);
  CHECK(set(3, readable) == CL_INVALID_MEM_OBJECT);
  CHECK(set(0, nullptr) == CL_INVALID_MEM_OBJECT);
  CHECK(set(0, buffer({1})) == CL_INVALID_MEM_OBJECT);
  CHECK(set(0, image(kinds[5].description())) == CL_INVALID_MEM_OBJECT);
  CHECK(clSetKernelArg(taker, 2, 4, &readable) == CL_INVALID_ARG_SIZE);
}

TEST_CASE_METHOD(ImageRig, "an image starts as zeros, and an access outside it is harmless and reported") {
  cl_kernel stray = built(R"(kernel void k(image2d_t in, write_only image2d_t out) {
    write_imageui(out, (int2)(0, 0), read_imageui(in, (int2)(7, 0)) + 1);
    write_imageui(out, (int2)(7, 0), 9);
  })");
  cl_mem target = image(flat.description());
  bind(stray, 0, image(flat, Ints(flat.pixels(), 5)));
  bind(stray, 1, target);
  OK(clEnqueueTask(queue, stray, NO_EVENTS));
  Ints expected(flat.pixels());
  expected[0] = 0x01010101;
  CHECK(pixels(target, flat) == expected);
  CHECK(reports().size() == 1);
}

TEST_CASE_METHOD(ImageRig, "an image tells its shape, and the queries tell what is absent") {
  const Kind kind = kinds.at(GENERATE(0, 1, 2, 3, 4, 5));
  INFO(kind.name);
  cl_mem picture = image(kind, counting(kind.pixels()));
  const auto size = [&](cl_image_info what) { return query<size_t>(clGetImageInfo, picture, what); };
  const bool is_array = has(kind.name, "array");
  CHECK(query<cl_mem_object_type>(clGetMemObjectInfo, picture, CL_MEM_TYPE) == kind.type);
  CHECK(query<cl_image_format>(clGetImageInfo, picture, CL_IMAGE_FORMAT).image_channel_data_type == CL_UNSIGNED_INT8);
  CHECK(size(CL_IMAGE_ELEMENT_SIZE) == 4);
  CHECK(size(CL_IMAGE_WIDTH) == 7);
  CHECK(size(CL_IMAGE_HEIGHT) == (has(kind.name, "1d") ? 0 : 5));
  CHECK(size(CL_IMAGE_DEPTH) == (has(kind.name, "3d") ? 4 : 0));
  CHECK(size(CL_IMAGE_ARRAY_SIZE) == (is_array ? kind.description().image_array_size : 0));
  CHECK(size(CL_IMAGE_ROW_PITCH) == 28);
  CHECK(size(CL_IMAGE_SLICE_PITCH) == kind.slice_pitch(7, 35));

  std::vector<cl_image_format> formats(500);
  cl_uint count = 0;
  OK(clGetSupportedImageFormats(context, CL_MEM_READ_ONLY, kind.type, formats.size(), formats.data(), &count));
  formats.resize(count);
  CHECK(std::ranges::contains(formats, CL_RGBA, &cl_image_format::image_channel_order));
  CHECK(std::ranges::all_of(formats, [](const auto& format) { return format.image_channel_order < CL_DEPTH; }));
  OK(clGetSupportedImageFormats(context, CL_MEM_KERNEL_READ_AND_WRITE, kind.type, 0, nullptr, &count));
  CHECK(count == 0);
  CHECK(query<cl_bool>(clGetDeviceInfo, devices[0], CL_DEVICE_IMAGE_SUPPORT) == CL_TRUE);
  CHECK(query<cl_uint>(clGetDeviceInfo, devices[0], CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS) == 0);
  CHECK(query<cl_uint>(clGetDeviceInfo, devices[0], CL_DEVICE_IMAGE_PITCH_ALIGNMENT) == 0);
}

TEST_CASE_METHOD(ImageRig, "a wrong image is refused with the specification's status") {
  Ints host(100);
  const auto made = [&](const auto& change, cl_mem_flags flags = 0, void* pointer = nullptr) {
    cl_image_format format = four_bytes;
    cl_image_desc description = flat.description();
    change(format, description);
    return status_of(clCreateImage, context, flags, &format, &description, pointer);
  };
  const auto same = [](auto&, auto&) {};
  CHECK(made(same, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY) == CL_INVALID_VALUE);
  CHECK(made(same, CL_MEM_COPY_HOST_PTR) == CL_INVALID_HOST_PTR);
  CHECK(made(same, 0, host.data()) == CL_INVALID_HOST_PTR);
  CHECK(made([](auto& format, auto&) { format.image_channel_order = CL_RGB; }) == CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
  CHECK(made([](auto& format, auto&) { format = {CL_sRGBA, CL_UNORM_INT8}; }) == CL_IMAGE_FORMAT_NOT_SUPPORTED);
  CHECK(made([](auto&, auto& shape) { shape.image_type = CL_MEM_OBJECT_BUFFER; }) == CL_INVALID_IMAGE_DESCRIPTOR);
  CHECK(made([](auto&, auto& shape) { shape.image_height = 0; }) == CL_INVALID_IMAGE_DESCRIPTOR);
  CHECK(made([](auto&, auto& shape) { shape.image_width = SIZE_MAX; }) == CL_INVALID_IMAGE_SIZE);
  CHECK(made([&](auto&, auto& shape) { shape.buffer = buffer(host); }) == CL_INVALID_OPERATION);
  for (const size_t pitch : {24, 30}) {
    CHECK(made([&](auto&, auto& shape) { shape.image_row_pitch = pitch; }, CL_MEM_COPY_HOST_PTR, host.data()) ==
          CL_INVALID_IMAGE_DESCRIPTOR);
  }
  CHECK(status_of(clCreateImage3D, context, 0, &four_bytes, 4, 0, 2, 0, 0, nullptr) == CL_INVALID_IMAGE_SIZE);
}

TEST_CASE_METHOD(ImageRig, "a wrong command on an image is refused with the specification's status") {
  Ints host(100);
  cl_mem picture = image(flat.description());
  cl_mem data = buffer(Ints(8));
  const auto read_status = [&](cl_mem from, Triple origin, Triple size, size_t pitch = 0) {
    return clEnqueueReadImage(queue, from, CL_TRUE, origin.data(), size.data(), pitch, 0, host.data(), NO_EVENTS);
  };
  CHECK(read_status(picture, {1, 0, 0}, flat.size) == CL_INVALID_VALUE);
  CHECK(read_status(picture, {SIZE_MAX, 0, 0}, {2, 1, 1}) == CL_INVALID_VALUE);
  CHECK(read_status(picture, {0, 0, 1}, {1, 1, 1}) == CL_INVALID_VALUE);
  CHECK(read_status(picture, corner, {1, 1, 0}) == CL_INVALID_VALUE);
  CHECK(read_status(picture, corner, flat.size, 27) == CL_INVALID_VALUE);
  CHECK(read_status(picture, corner, flat.size, SIZE_MAX / 2) == CL_INVALID_VALUE);
  CHECK(read_status(data, corner, {1, 1, 1}) == CL_INVALID_MEM_OBJECT);
  CHECK(read_status(image(flat.description(), CL_MEM_HOST_WRITE_ONLY), corner, flat.size) == CL_INVALID_OPERATION);
  CHECK(clEnqueueReadBuffer(queue, picture, CL_TRUE, 0, 4, host.data(), NO_EVENTS) == CL_INVALID_MEM_OBJECT);

  const Triple some{3, 3, 1};
  const auto copy_status = [&](cl_mem to, Triple origin) {
    return clEnqueueCopyImage(queue, picture, to, corner.data(), origin.data(), some.data(), NO_EVENTS);
  };
  CHECK(copy_status(picture, {2, 2, 0}) == CL_MEM_COPY_OVERLAP);
  OK(copy_status(picture, {3, 2, 0}));
  CHECK(copy_status(image(flat.description(), 0, nullptr, four_floats), corner) == CL_IMAGE_FORMAT_MISMATCH);
  CHECK(clEnqueueCopyImageToBuffer(queue, picture, data, corner.data(), some.data(), 0, NO_EVENTS) == CL_INVALID_VALUE);
  CHECK(clEnqueueFillImage(queue, picture, nullptr, corner.data(), some.data(), NO_EVENTS) == CL_INVALID_VALUE);
  OK(clFinish(queue));
}

TEST_CASE_METHOD(ImageRig, "a held command keeps its image and its color") {
  const cl_image_format format{CL_RGBA, CL_UNORM_INT8};
  cl_mem picture = image(flat.description(), 0, nullptr, format);
  cl_event gate = user_event();
  cl_float4 color{{1, 0.2F, -1, 0.4F}};
  OK(clEnqueueFillImage(queue, picture, &color, corner.data(), flat.size.data(), 1, &gate, nullptr));
  color = {};
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(pixels(picture, flat) == Ints(flat.pixels(), 255 + (51 << 8) + (102 << 24)));
}
