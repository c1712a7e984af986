#pragma once

// The OpenCL C that computes doubles with integers, from the .cl files beside this one.

#include <string>
#include <string_view>

namespace clpool {

/// Whether there is a function of that name, such as "f64_sqrt".
bool is_in_f64_library(std::string_view name);

/// The definitions that `text` needs and no others, as a driver's time grows with what it is given.
/// `interpreted` says that the driver is Oclgrind.
std::string f64_library_for(std::string_view text, bool interpreted);

}  // namespace clpool
