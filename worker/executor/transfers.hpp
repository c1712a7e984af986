#pragma once

#include "common/validation/ranges.hpp"
#include "worker/executor/buffers.hpp"

namespace clpool {

/// Moves the bytes of writes and reads between the device and the shared area: small ones in their list's own room,
/// large ones chunk by chunk, each while the lanes work on its neighbours.
class Transfers {
 public:
  Transfers(SharedArea& area, Timeline& timeline, Buffers& buffers);

  void begin_list(const ListSlot& slot);
  void transfer(const RangeUse& use);
  /// Skips the chunks that the list has not used, as after a failure.
  void end_list();
  void reset();

 private:
  std::span<std::byte> await_upload();
  void free_upload();
  std::span<std::byte> await_download();
  void publish_download(std::uint64_t length);

  SharedArea& area_;
  Timeline& timeline_;
  Buffers& buffers_;
  const Staging* unpinned_;  ///< The same memory at an address that the driver has not pinned.
  std::uint64_t payload_ = 0;
  std::uint64_t results_ = 0;
  std::uint64_t next_upload_ = 0;
  std::uint64_t uploads_end_ = 0;
  std::uint64_t next_download_ = 0;
  std::uint64_t downloads_end_ = 0;
};

}  // namespace clpool
