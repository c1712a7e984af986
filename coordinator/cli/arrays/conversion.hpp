#pragma once

#include <span>

#include "coordinator/cli/arrays/mapping.hpp"

namespace clpool::cli {

enum class Direction { to_device, to_file };

/// Converts whole elements, and zeroes the padding. `first` is the index of the first, for messages. A value that would
/// change is refused, unless `cast`: then a float rounds to the nearest float or towards zero, and an integer
/// saturates.
void convert(const Mapping& mapping, Direction direction, std::span<const std::byte> from, std::span<std::byte> to,
             std::uint64_t first, bool cast);

/// False if every value of the file's types has an equal on the device.
bool may_change_values(const Mapping& mapping);

/// A number in the device's byte order.
double number_at(Scalar scalar, const std::byte* bytes);
/// The same exactly, in the fewest digits that tell it from its neighbours.
std::string number_text_at(Scalar scalar, const std::byte* bytes);

}  // namespace clpool::cli
