#pragma once

// Arrays as the pixels of an image parameter.

#include <clpool/image.hpp>

#include "coordinator/cli/arrays/array_type.hpp"

namespace clpool::cli {

/// The axes of such an image, an array's layers included.
std::size_t axes_of(ImageType type);

/// The type of a pixel that has `channels` numbers, as near to `stored` as the kernel's functions on `image` permit.
Type pixel_type(const Parameter& image, Scalar stored, std::uint64_t channels);
/// Those of an array: its last axis if it has one more than the image, and otherwise 1.
std::uint64_t channels_of(const Shape& shape, ImageType type);

/// Throws if the form does not suit the parameter.
ImageShape image_shape(const Parameter& image, const BufferForm& form);

}  // namespace clpool::cli
