#pragma once

// Between OpenCL's terms for images and the library's. The library takes an array's layers for the dimension after its
// last, so the layers of a 1D array are rows there, while OpenCL gives their distance as the slice pitch.

#include <clpool/image.hpp>
#include <utility>

#include "coordinator/icd/api/opencl.hpp"

namespace clpool::icd {

constexpr cl_mem_object_type object_type_of(ImageType type) {
  return CL_MEM_OBJECT_IMAGE2D + std::to_underlying(type) - std::to_underlying(ImageType::image2d);
}

constexpr bool has_height(ImageType type) {
  return type == ImageType::image2d || type == ImageType::image3d || type == ImageType::image2d_array;
}

/// Whether OpenCL's slice pitch has a meaning for it.
constexpr bool has_slices(ImageType type) {
  return type == ImageType::image3d || type == ImageType::image2d_array || type == ImageType::image1d_array;
}

/// The library's pitches for OpenCL's. Throws `if_short` unless they hold the region.
Layout image_pitches(ImageType type, const Region& region, std::size_t row_pitch, std::size_t slice_pitch,
                     cl_int if_short);
std::size_t opencl_slice_pitch(ImageType type, const Layout& pitches);

}  // namespace clpool::icd
