#pragma once

#include <span>
#include <string>

#include "common/base/scratch.hpp"
#include "coordinator/cli/arrays/array_type.hpp"

namespace clpool::cli {

struct Picture {
  ArrayForm form;  ///< (height, width) of grey, or (height, width, channels); uint8 or uint16.
  std::span<const std::byte> samples;
};

/// The samples as they are stored, with no gamma applied, for a parameter of that type if there is one. For 2 to 4
/// lanes, grey is spread to colour and an opaque alpha is added, as needed. An alpha that is in the way is dropped if
/// it is opaque, or if `cast`. With `cast`, 16-bit samples are scaled down for a parameter of 8-bit numbers.
Picture decode_png(std::span<const std::byte> file, const Type* element, bool cast, ScratchBytes& memory);
bool is_16_bit_png(std::span<const std::byte> file);

/// Turns 16-bit samples into 8-bit ones of the same values, in place, if none is above 255.
Picture narrow_if_exact(ArrayForm form, std::span<std::byte> samples);

/// Throws unless a PNG can have this shape.
void require_image_shape(const Shape& shape);
std::string encode_png(const Picture& image);

}  // namespace clpool::cli
