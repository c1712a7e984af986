#pragma once

#include <cstdlib>

#include "coordinator/icd/scheduling/stream.hpp"

namespace clpool::icd {

/// Uninitialised host memory, aligned to a page.
std::shared_ptr<std::byte> host_memory(std::size_t size);
std::shared_ptr<std::byte> host_copy(const void* bytes, std::size_t size);

/// A buffer's bytes: which of the context's devices hold them, and how they get to another. A device has a copy from
/// its first use on. They move as a whole, through the host.
class Contents {
 public:
  /// `program_memory` is read at the first use. Without it or `initial`, the bytes start as zeros.
  Contents(std::size_t size, std::size_t devices, std::shared_ptr<std::byte> initial, const void* program_memory);
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents();

  /// The device's copy, current or not. It may wait for room.
  const RawBuffer& on(Stream& stream);
  /// True if the copy is current for the stream's next command. Otherwise the bytes are on their way, and the driver's
  /// thread will look again when they arrive, or they are lost and the stream has failed.
  bool bring_to(Stream& stream);
  /// The stream has been given a command that writes.
  void written_by(Stream& stream);
  /// Reads the program's memory now, if that is still to be done.
  void copy_program_memory();

 private:
  struct Copy {
    RawBuffer buffer;
    std::shared_ptr<Link> link;  ///< Where it is counted.
    Stream* current_on = nullptr;
  };
  bool try_to_allocate(Stream& stream);
  void fetch(Stream& from);

  std::size_t size_;
  std::vector<Copy> copies_;
  const void* program_memory_;
  std::shared_ptr<std::byte> on_host_;
  std::shared_ptr<Batch> fetch_;  ///< What fills `on_host_`.
};

}  // namespace clpool::icd
