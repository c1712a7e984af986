#include "common/transport/chunks.hpp"

#include "common/base/fail.hpp"

namespace clpool {

std::uint64_t send_chunk(TlsStream& lane, std::uint64_t number, std::span<const std::byte> bytes) {
  const auto content = bytes.empty()      ? ChunkHeader::skipped
                       : all_zeros(bytes) ? ChunkHeader::zeros
                                          : ChunkHeader::bytes;
  const ChunkHeader header{number, static_cast<std::uint32_t>(bytes.size()), content};
  if (content != ChunkHeader::bytes) bytes = {};
  lane.queue(std::as_bytes(std::span(&header, 1)));
  lane.write(bytes, never);
  return bytes.size();
}

ChunkHeader receive_chunk_header(TlsStream& lane) {
  ChunkHeader header;
  lane.read(std::as_writable_bytes(std::span(&header, 1)), never);
  if (header.length > max_chunk || header.content > ChunkHeader::skipped)
    fail(ErrorKind::protocol, "a malformed chunk");
  return header;
}

std::uint64_t receive_chunk(TlsStream& lane, const ChunkHeader& header, std::span<std::byte> into) {
  if (header.content != ChunkHeader::bytes) {
    std::ranges::fill(into, std::byte{0});
    return 0;
  }
  lane.read(into, never);
  return into.size();
}

}  // namespace clpool
