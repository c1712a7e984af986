#pragma once

#include <atomic>
#include <csignal>
#include <cstddef>
#include <span>

namespace clpool::cli {

/// A file mapped for reading. If it shrinks or its disk fails, all of it reads as zeros from then on, where a plain
/// mapping would end the process with SIGBUS.
class MappedFile {
 public:
  MappedFile(int fd, std::size_t size);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  /// Whether zeros have taken the file's place.
  bool is_lost() const { return lost_; }
  /// Gives back the memory behind a part of `bytes()`. It can still be read.
  static void release(std::span<const std::byte> part);

 private:
  static void on_bus_error(int signal, siginfo_t* fault, void* context);

  std::span<std::byte> bytes_;
  std::atomic<bool> lost_ = false;
};

}  // namespace clpool::cli
