#pragma once

#include <functional>

#include "common/transport/flow.hpp"
#include "common/transport/link_gauge.hpp"
#include "common/transport/packing.hpp"
#include "common/transport/pages.hpp"
#include "common/transport/tls.hpp"

namespace clpool {

/// Precedes each chunk on a lane. A session numbers its chunks from 0 in each direction, in the order of its commands,
/// so the number gives the transfer and the offset. On each lane the numbers rise, but a chunk comes again until its
/// bytes are there. The flags, and the contents from `fragments` on, are only for sessions that pack.
struct ChunkHeader {
  enum Content : std::uint16_t {
    bytes,      ///< `length` bytes follow.
    zeros,      ///< It stands for `length` zeros.
    skipped,    ///< Its list failed.
    fragments,  ///< The bytes follow as fragments.
    // These two name bytes that the receiver should have. The chunk's digest follows, then the rest. The receiver
    // answers with one byte: 1 if it now has bytes with that digest.
    cached,  ///< The chunk's fingerprint. Only for an upload.
    named,   ///< A fingerprint for each page, and then the unnamed pages together as fragments.
    /// Before a download. The client answers with a fingerprint for each page of the memory that it goes to.
    question,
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

struct OutgoingChunk {
  std::uint64_t number = 0;
  std::span<const std::byte> bytes;  ///< None if it is skipped.
  std::uint16_t flags = 0;
};

/// The sending end of a lane.
class ChunkSender {
 public:
  ChunkSender(TlsStream& lane, LinkGauge& gauge) : lane_(lane), gauge_(gauge) {}

  std::uint16_t remember_flag() const { return gauge_.should_remember() ? ChunkHeader::remember : 0; }
  void send_whole(const OutgoingChunk& chunk);
  // These two return whether the receiver now has the chunk.
  bool send_cached(const OutgoingChunk& chunk, Fingerprint name);
  bool send_named(const OutgoingChunk& chunk, std::span<const Fingerprint> names);
  /// The pages that the receiver has where the chunk is to go.
  std::vector<Fingerprint> ask_for_pages(const OutgoingChunk& chunk);
  /// The bytes that have travelled since the last call, without headers.
  std::uint64_t take_count() { return std::exchange(count_, 0); }

 private:
  void queue_header(const OutgoingChunk& chunk, ChunkHeader::Content content);
  void queue_names(std::span<const std::byte> bytes, std::span<const Fingerprint> names);
  bool await_answer();
  void send_fragments(std::span<const std::byte> bytes);
  void await_short_backlog();

  TlsStream& lane_;
  LinkGauge& gauge_;
  Packer packer_;
  std::vector<std::byte> unnamed_;
  std::uint64_t count_ = 0;
};

/// The receiving end of a lane. `into` is always of the header's length.
class ChunkReceiver {
 public:
  ChunkReceiver(TlsStream& lane, LinkGauge& gauge) : lane_(lane), timer_(gauge) {}

  ChunkHeader receive_header();
  void receive_whole(const ChunkHeader& header, std::span<std::byte> into);
  // These two return whether the chunk is now there. Their functions fill in what was named, or return false.
  /// `find` checks the digest itself.
  bool receive_cached(const std::function<bool(Fingerprint, const std::string& digest)>& find);
  bool receive_named(std::span<std::byte> into, const std::function<bool(std::span<const Fingerprint>)>& find);
  void answer_question(std::span<const Fingerprint> pages) { lane_.write(std::as_bytes(pages), never); }
  /// The bytes that have travelled since the last call, without headers.
  std::uint64_t take_count() { return std::exchange(count_, 0); }

 private:
  /// Returns the digest.
  std::string receive_names(std::span<Fingerprint> names);
  bool answer(bool has_chunk);
  void receive_fragments(std::span<std::byte> into);
  void read_timed(std::span<std::byte> into);

  TlsStream& lane_;
  ArrivalTimer timer_;
  Unpacker unpacker_;
  ScratchBytes body_;
  ScratchBytes unnamed_;
  std::uint64_t count_ = 0;
};

}  // namespace clpool
