#pragma once

// Telling that another program has written to a file.

#include <sys/stat.h>

#include <filesystem>

namespace clpool {

struct stat stat_of(int fd);

/// Whether an open file was written to between two looks at it. Being deleted or replaced leaves its bytes as they are.
bool was_written(const struct stat& before, const struct stat& after);

/// Whether `was_written` will see every write to this open file from now on. A write through a memory mapping may
/// leave the file's times as they are.
bool times_show_writes(int fd);

/// False once the open file has been deleted, moved or replaced.
bool is_still_at(int fd, const std::filesystem::path& path);

}  // namespace clpool
