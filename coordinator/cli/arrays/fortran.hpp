#pragma once

#include "coordinator/cli/arrays/array_type.hpp"
#include "coordinator/cli/arrays/file_bytes.hpp"

namespace clpool::cli {

/// Fills `to` with the items from index `first` on, counted in C order, of an array that lies at `data` in Fortran
/// order.
void gather_c_order(const FileBytes& file, const std::byte* data, const ArrayForm& form, std::uint64_t first,
                    std::span<std::byte> to);

}  // namespace clpool::cli
