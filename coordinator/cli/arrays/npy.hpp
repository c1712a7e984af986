#pragma once

#include <string>
#include <string_view>

#include "coordinator/cli/arrays/array_type.hpp"

namespace clpool::cli {

struct NpyHeader {
  ArrayForm form;
  bool fortran_order = false;
  std::uint64_t data_offset = 0;
};

/// Reads the header of a whole .npy file, and makes sure that the file has the data that it announces.
NpyHeader read_npy_header(std::string_view file);
/// What precedes the data of an array in C order. A record's fields must be packed.
std::string npy_header(const ArrayForm& form);

}  // namespace clpool::cli
