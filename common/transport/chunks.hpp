#pragma once

#include "common/transport/flow.hpp"
#include "common/transport/tls.hpp"

namespace clpool {

/// Sends one chunk on a lane. No bytes means that it is skipped. Returns how many of its bytes had to travel.
std::uint64_t send_chunk(TlsStream& lane, std::uint64_t number, std::span<const std::byte> bytes);
ChunkHeader receive_chunk_header(TlsStream& lane);
/// Gives `into`, of the header's length, the chunk's bytes. Returns how many travelled.
std::uint64_t receive_chunk(TlsStream& lane, const ChunkHeader& header, std::span<std::byte> into);

}  // namespace clpool
