#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/transport/frame.hpp"
#include "common/transport/link_gauge.hpp"
#include "common/transport/packing.hpp"
#include "common/transport/tls.hpp"

namespace clpool {

/// In a header's `payload_size`: the payload follows as fragments, and the other bits are its size once unpacked.
inline constexpr std::uint32_t packed_payload_bit = 1U << 31U;

/// A session's first connection, which never waits. Frames gather until `flush`, so that many share a TLS record and a
/// system call. With a gauge, it packs larger payloads as they leave if the link is slow.
class FramedStream {
 public:
  struct Frame {
    std::span<const std::byte> message;
    std::span<const std::byte> payload;  ///< As it travelled.
    std::size_t payload_size = 0;        ///< Once it is unpacked.
    bool packed = false;
  };

  FramedStream(TlsStream stream, std::size_t max_frame, LinkGauge* gauge = nullptr);

  TlsStream& tls() { return stream_; }

  /// Adds a frame, and returns the room for its payload, which the caller fills at once.
  std::span<std::byte> add(std::span<const std::byte> message, std::size_t payload_size = 0);
  std::span<std::byte> add(const google::protobuf::MessageLite& message, std::size_t payload_size = 0);
  std::size_t gathered() const { return out_.size; }
  /// Sends what the socket takes now. False if some is left.
  bool flush();
  /// How much shorter packing has made the payloads that were sent.
  std::uint64_t bytes_saved() const { return bytes_saved_; }

  /// Takes in what has arrived. False if nothing has.
  bool receive();
  /// The next whole frame among those received. It is valid until the next `receive`.
  std::optional<Frame> next();
  bool has_partial_frame() const { return consumed_ < in_.size; }
  /// The frame's payload, until the next call. Check its `payload_size` first.
  std::span<const std::byte> unpacked(const Frame& frame);

 private:
  /// Grows without clearing its bytes each time.
  struct Bytes {
    std::vector<std::byte> storage;
    std::size_t size = 0;
    std::span<std::byte> room(std::size_t at_least);
  };
  struct PayloadToPack {
    std::size_t offset = 0;
    std::size_t size = 0;
  };
  std::span<std::byte> add_header(std::size_t message_size, std::size_t payload_size);
  void send_plain(std::span<const std::byte> bytes);
  void send_packed(std::span<const std::byte> payload);
  void time_arrival(std::size_t count);

  TlsStream stream_;
  std::size_t max_frame_;
  Bytes out_;
  Bytes in_;
  std::size_t consumed_ = 0;

  LinkGauge* gauge_;
  std::optional<ArrivalTimer> timer_;
  std::vector<PayloadToPack> to_pack_;  ///< In `out_`.
  Packer packer_;
  Unpacker unpacker_;
  ScratchBytes unpacked_;
  std::uint64_t bytes_saved_ = 0;
};

/// The frame that `bytes` start with, if all of it is there. Throws `protocol` as soon as its header is over the limit.
std::optional<FramedStream::Frame> first_frame(std::span<const std::byte> bytes, std::size_t max_frame);

}  // namespace clpool
