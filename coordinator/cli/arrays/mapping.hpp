#pragma once

#include "coordinator/cli/arrays/array_type.hpp"

namespace clpool::cli {

/// Where each number of one element lies in a file and on the device.
struct Mapping {
  struct Side {
    std::uint64_t offset = 0;
    Scalar scalar = Scalar::u8;
    bool big_endian = false;
  };
  /// Numbers that are adjacent on both sides.
  struct Run {
    Side file;
    Side device;
    std::uint64_t count = 0;
    std::string field;  ///< Such as "body.mass"; empty outside a struct.
  };

  Shape shape;                  ///< Of the elements that the array holds.
  std::uint64_t file_size = 0;  ///< Of one element.
  std::uint64_t device_size = 0;
  std::vector<Run> runs;

  /// True if the file's bytes are the device's.
  bool is_identity() const;
};

/// Matches an array to a parameter's type: a last axis to lanes, and fields by name. Throws if they do not fit. A field
/// that only the array has is an error too, unless it `may_drop` it.
Mapping map_array(const ArrayForm& array, const Type& element, bool may_drop = false);

/// The array that holds elements of this type and shape, without padding. It keeps the order of fields, and the complex
/// numbers, of the array that they came from.
ArrayForm array_for(const Type& element, const Shape& shape, const ArrayType* origin = nullptr);

/// The type for an array that no parameter gives a type.
Type own_type(const ArrayType& type);

}  // namespace clpool::cli
