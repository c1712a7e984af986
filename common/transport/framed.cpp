#include "common/transport/framed.hpp"

#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <cstring>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

/// Packing less takes about as long as sending it at 1 Gbit/s.
constexpr std::size_t min_packed_payload = 32U << 10U;

template <class Header>
std::optional<Header> header_at(std::span<const std::byte> bytes, std::size_t offset) {
  Header header;
  if (bytes.size() < offset + sizeof header) return {};
  std::memcpy(&header, bytes.data() + offset, sizeof header);
  return header;
}

/// Where the fragments of `size` bytes end, if all their headers are there.
std::optional<std::size_t> end_of_fragments(std::span<const std::byte> bytes, std::size_t offset, std::size_t size) {
  while (size > 0) {
    const auto fragment = header_at<FragmentHeader>(bytes, offset);
    if (!fragment) return {};
    fragment->check(size);
    size -= fragment->size;
    offset += sizeof(FragmentHeader) + fragment->body_size;
  }
  return offset;
}

}  // namespace

FramedStream::FramedStream(TlsStream stream, std::size_t max_frame, LinkGauge* gauge)
    : stream_(std::move(stream)), max_frame_(max_frame), gauge_(gauge) {
  if (gauge != nullptr) timer_.emplace(*gauge);
  stream_.enlarge_buffers();
}

std::span<std::byte> FramedStream::Bytes::room(std::size_t at_least) {
  if (storage.size() - size < at_least) storage.resize(std::max(size + at_least, storage.size() * 3 / 2));
  return std::span(storage).subspan(size);
}

std::span<std::byte> FramedStream::add_header(std::size_t message_size, std::size_t payload_size) {
  FrameHeader header{static_cast<std::uint32_t>(message_size), static_cast<std::uint32_t>(payload_size)};
  const std::size_t size = sizeof header + message_size + payload_size;
  const auto frame = out_.room(size).first(size);
  out_.size += size;
  if (gauge_ != nullptr && payload_size >= min_packed_payload) {
    if (gauge_->should_pack()) {
      header.payload_size |= packed_payload_bit;
      to_pack_.push_back({out_.size - payload_size, payload_size});
    } else if (gauge_->is_slow()) {
      gauge_->count_sent(payload_size);
    }
  }
  std::memcpy(frame.data(), &header, sizeof header);
  return frame.subspan(sizeof header);
}

std::span<std::byte> FramedStream::add(std::span<const std::byte> message, std::size_t payload_size) {
  const auto body = add_header(message.size(), payload_size);
  std::ranges::copy(message, body.begin());
  return body.subspan(message.size());
}

std::span<std::byte> FramedStream::add(const google::protobuf::MessageLite& message, std::size_t payload_size) {
  const std::size_t size = message.ByteSizeLong();
  const auto body = add_header(size, payload_size);
  message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(body.data()));
  return body.subspan(size);
}

void FramedStream::send_plain(std::span<const std::byte> bytes) {
  // In steps, so that the other end decrypts one while this end encrypts the next.
  constexpr std::size_t step = 64U << 10U;
  for (; bytes.size() > step; bytes = bytes.subspan(step)) {
    stream_.queue(bytes.first(step));
    if (stream_.try_flush()) continue;
    bytes = bytes.subspan(step);
    break;
  }
  stream_.queue(bytes);
}

void FramedStream::send_packed(std::span<const std::byte> payload) {
  packer_.start_transfer(payload.size());
  while (!payload.empty()) {
    const Fragment fragment = packer_.next_fragment(payload);
    stream_.queue(object_bytes(fragment.header));
    stream_.queue(fragment.body);
    stream_.try_flush();
    gauge_->count_sent(fragment.body.size());
    bytes_saved_ += fragment.header.size - fragment.header.body_size;
    payload = payload.subspan(fragment.header.size);
  }
}

bool FramedStream::flush() {
  const auto bytes = std::span(out_.storage).first(std::exchange(out_.size, 0));
  std::size_t done = 0;
  for (const auto& [offset, size] : std::exchange(to_pack_, {})) {
    send_plain(bytes.subspan(done, offset - done));
    send_packed(bytes.subspan(offset, size));
    done = offset + size;
  }
  send_plain(bytes.subspan(done));
  return stream_.try_flush();
}

void FramedStream::time_arrival(std::size_t count) {
  const auto header = header_at<FrameHeader>(std::span(in_.storage).first(in_.size), 0);
  if (timer_ && header && (header->payload_size & packed_payload_bit) == 0) timer_->note_read(count);
}

bool FramedStream::receive() {
  constexpr std::size_t least_room = 64U << 10U;
  if (consumed_ > 0) {
    std::memmove(in_.storage.data(), in_.storage.data() + consumed_, in_.size - consumed_);
    in_.size -= std::exchange(consumed_, 0);
  }
  const std::size_t count = stream_.try_read(in_.room(least_room));
  in_.size += count;
  time_arrival(count);
  return count > 0;
}

std::optional<FramedStream::Frame> FramedStream::next() {
  const auto frame = first_frame(std::span(in_.storage).subspan(consumed_, in_.size - consumed_), max_frame_);
  if (!frame) return {};
  consumed_ += sizeof(FrameHeader) + frame->message.size() + frame->payload.size();
  if (timer_) timer_->stop();
  return frame;
}

std::span<const std::byte> FramedStream::unpacked(const Frame& frame) {
  if (!frame.packed) return frame.payload;
  const auto payload = unpacked_.take(frame.payload_size);
  unpacker_.unpack_all(frame.payload, payload);
  return payload;
}

std::optional<FramedStream::Frame> first_frame(std::span<const std::byte> bytes, std::size_t max_frame) {
  const auto header = header_at<FrameHeader>(bytes, 0);
  if (!header) return {};
  const bool packed = (header->payload_size & packed_payload_bit) != 0;
  const std::size_t payload_size = header->payload_size & ~packed_payload_bit;
  const std::size_t size = header->message_size + payload_size;
  if (size > max_frame) fail(ErrorKind::protocol, "a frame of {} bytes is over the limit of {}", size, max_frame);
  const std::size_t start = sizeof(FrameHeader) + header->message_size;
  const auto end = packed ? end_of_fragments(bytes, start, payload_size) : start + payload_size;
  if (!end || *end > bytes.size()) return {};
  return FramedStream::Frame{bytes.subspan(sizeof(FrameHeader), header->message_size),
                             bytes.subspan(start, *end - start), payload_size, packed};
}

}  // namespace clpool
