#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clpool {

/// A preprocessor line that bears on which files a build may read.
struct IncludeDirective {
  enum class Kind { include, define };
  Kind kind = Kind::include;
  std::string macro;    ///< The macro being defined.
  std::string operand;  ///< "a.h" or <a.h> with its delimiters, or the name of a macro.
};

/// The `#include` lines of LF-ended text, and the `#define` lines whose value an `#include` could take, in order.
/// Conditions are not evaluated, since they depend on the device.
std::vector<IncludeDirective> scan_includes(std::string_view text);

}  // namespace clpool
