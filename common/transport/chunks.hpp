#pragma once

#include "common/transport/flow.hpp"
#include "common/transport/tls.hpp"

namespace clpool {

/// Precedes each chunk on a lane. A session numbers its chunks from 0 in each direction, in the order of its commands,
/// so the number gives the transfer and the offset. On each lane the numbers rise.
struct ChunkHeader {
  enum Content : std::uint32_t {
    bytes,    ///< `length` bytes follow.
    zeros,    ///< It stands for `length` zeros.
    skipped,  ///< Its list failed.
  };
  std::uint64_t number = 0;
  std::uint32_t length = 0;
  Content content = bytes;
};

/// Sends one chunk on a lane. No bytes means that it is skipped. Returns how many of its bytes had to travel.
std::uint64_t send_chunk(TlsStream& lane, std::uint64_t number, std::span<const std::byte> bytes);
ChunkHeader receive_chunk_header(TlsStream& lane);
/// Gives `into`, of the header's length, the chunk's bytes. Returns how many travelled.
std::uint64_t receive_chunk(TlsStream& lane, const ChunkHeader& header, std::span<std::byte> into);

}  // namespace clpool
