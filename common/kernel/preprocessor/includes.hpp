#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/kernel/source_scan.hpp"

namespace clpool::preprocessor {

/// The files of one translation unit, by number. The main file is 0.
struct UnitFiles {
  /// They must stay in place while files are added.
  std::function<std::span<const Directive>(std::uint32_t file)> directives;
  /// The file that "a.h" or <a.h> means in `file`, if there is one.
  std::function<std::optional<std::uint32_t>(std::uint32_t file, const std::string& header)> include;
};

/// Goes through the unit as a preprocessor would, and calls `files.include` for each `#include` that the compiler may
/// reach on some device, with its macros expanded.
void follow_includes(std::span<const std::string> options, const UnitFiles& files);

}  // namespace clpool::preprocessor
