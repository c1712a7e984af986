#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <span>

#include "common/base/fd.hpp"
#include "common/base/scratch.hpp"
#include "coordinator/cli/arrays/mapped_file.hpp"

namespace clpool::cli {

void read_exactly(int fd, std::uint64_t offset, std::span<std::byte> to);
/// A quick hash of a file's first `size` bytes. It shows accidents, and is no defence against forgery.
std::uint64_t checksum_of(int fd, std::uint64_t size);

/// A regular file's bytes, as they were when it was opened. Any thread may call it.
///
/// A small file is copied. A large one is mapped, and takes memory only until the parts that were read are released.
/// Another program can then change it in mid-read: so read under a `Reading`, and call `require_unchanged` before
/// trusting the result.
class FileBytes {
 public:
  explicit FileBytes(const std::filesystem::path& path);

  /// Lives for as long as `bytes()` is being read. A change that comes after the last one does no harm.
  class Reading {
   public:
    /// Throws if the file is known to have changed.
    explicit Reading(const FileBytes& file);
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;
    ~Reading();

   private:
    const FileBytes& file_;
  };

  std::span<const std::byte> bytes() const { return bytes_; }
  /// Gives back the memory behind a part of `bytes()`. It can still be read.
  void release(std::span<const std::byte> part) const;
  /// Copies a part of `bytes()` without taking memory for it.
  void copy(std::span<const std::byte> part, std::byte* to) const;

  /// Throws unless all that has been read so far is of the file as it was opened.
  void require_unchanged() const;

 private:
  void compare_times() const noexcept;

  Fd file_;  ///< Open only while mapped.
  struct stat opened_{};
  ScratchBytes small_;
  std::optional<MappedFile> mapped_;
  std::span<const std::byte> bytes_;
  std::optional<std::uint64_t> checksum_;  ///< Only where the file's times would not show every write.

  mutable std::atomic<bool> changed_ = false;
  mutable std::atomic<int> readings_ = 0;
  mutable std::atomic<bool> read_since_checksum_ = false;
  mutable std::mutex comparing_;
};

}  // namespace clpool::cli
