#pragma once

// Which OpenCL drivers this process and its children see. Call these before there are threads.

#include <filesystem>

namespace clpool {

/// Leads either of the common ICD loaders to `driver` alone, and remembers what they were told before.
void show_only_driver(const std::filesystem::path& driver);
/// Undoes that, and has clpool's driver show no devices wherever a loader still finds it.
void show_own_drivers();

}  // namespace clpool
