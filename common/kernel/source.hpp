#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/kernel/source_options.hpp"
#include "proto/kernel.pb.h"

namespace clpool {

inline constexpr std::size_t max_source_bytes = 8U << 20U;  ///< Of a source with all its includes and options.
inline constexpr int max_source_files = 1000;               ///< Of one translation unit.
inline constexpr int max_source_units = 1000;

/// Gathers `text` and whatever it may include. `path` gives its name and the folder that quoted includes start from. An
/// include that is not found is left out, for the compiler to report if it gets there. `headers` are texts by name,
/// which count as a folder ahead of the others.
wire::Source bundle_source(std::string_view text, const std::filesystem::path& path, const BuildOptions& options,
                           const std::map<std::string, std::string>& headers = {});

/// Where an include folder may hold a copy of a file that is included by its absolute path. The copy is then read.
std::filesystem::path copy_of_absolute_include(const std::filesystem::path& folder,
                                               const std::filesystem::path& include);

/// Its translation units: the source itself, and then those that are linked to it.
std::vector<const wire::Source*> units_of(const wire::Source& source);

/// Throws unless `bundle_source` could have made each unit of this bundle, which came from elsewhere.
void check_source(const wire::Source& source);

/// SHA-256 in lower-case hex.
std::string source_digest(const wire::Source& source);
/// As much of a digest as messages show.
std::string short_digest(std::string_view digest);
/// Whether `typed` is enough of the start of `digest` to stand for it.
bool starts_digest(std::string_view typed, std::string_view digest);

}  // namespace clpool
