#pragma once

#include "common/transport/flow.hpp"
#include "common/transport/link_gauge.hpp"
#include "common/transport/packing.hpp"
#include "common/transport/tls.hpp"

namespace clpool {

/// Precedes each chunk on a lane. A session numbers its chunks from 0 in each direction, in the order of its commands,
/// so the number gives the transfer and the offset. On each lane the numbers rise, but a chunk that was named in vain
/// comes again. The flags, and the contents from `fragments` on, are only for sessions that pack.
struct ChunkHeader {
  enum Content : std::uint16_t {
    bytes,      ///< `length` bytes follow.
    zeros,      ///< It stands for `length` zeros.
    skipped,    ///< Its list failed.
    fragments,  ///< The bytes follow as fragments.
    // These two name an upload. Its digest follows, then the rest. The worker answers with one byte: 1 if it now has
    // bytes with that digest.
    cached,  ///< The chunk's fingerprint.
    recent,  ///< A fingerprint for each page, and then the unnamed pages together as fragments.
  };
  enum Flag : std::uint16_t {
    remember = 1,  ///< Both ends add its pages to the session's recent ones.
    keep = 2,      ///< The worker should put it in the member's cache.
  };
  std::uint64_t number = 0;
  std::uint32_t length = 0;
  Content content = bytes;
  std::uint16_t flags = 0;
};

/// The sending end of a lane. Its calls return how many bytes had to travel, without headers.
class ChunkSender {
 public:
  ChunkSender(TlsStream& lane, LinkGauge& gauge) : lane_(lane), gauge_(gauge) {}

  /// No bytes means that the chunk is skipped.
  std::uint64_t send(std::uint64_t number, std::span<const std::byte> bytes, std::uint16_t flags);
  /// Packs each fragment, or not, as the gauge says at that moment.
  std::uint64_t send_fragments(std::span<const std::byte> bytes);
  /// The flag `remember` if the link is slow, or may yet turn out to be.
  std::uint16_t remember_flag() const;

 private:
  void await_short_backlog();

  TlsStream& lane_;
  LinkGauge& gauge_;
  Packer packer_;
};

/// The receiving end of a lane. Its calls return how many bytes travelled, without headers.
class ChunkReceiver {
 public:
  ChunkReceiver(TlsStream& lane, LinkGauge& gauge) : lane_(lane), timer_(gauge) {}

  ChunkHeader receive_header();
  /// Gives `into`, of the header's length, the bytes of a chunk that is not named.
  std::uint64_t receive(const ChunkHeader& header, std::span<std::byte> into);
  std::uint64_t receive_fragments(std::span<std::byte> into);

 private:
  void read_timed(std::span<std::byte> into);

  TlsStream& lane_;
  ArrivalTimer timer_;
  Unpacker unpacker_;
  ScratchBytes body_;
};

}  // namespace clpool
