#include "common/transport/chunks.hpp"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <thread>

#include "common/base/fail.hpp"

namespace clpool {

std::uint16_t ChunkSender::remember_flag() const {
  return gauge_.is_slow() || gauge_.is_learning() ? ChunkHeader::remember : 0;
}

std::uint64_t ChunkSender::send(std::uint64_t number, std::span<const std::byte> bytes, std::uint16_t flags) {
  ChunkHeader header{number, static_cast<std::uint32_t>(bytes.size())};
  if (all_zeros(bytes)) {
    header.content = bytes.empty() ? ChunkHeader::skipped : ChunkHeader::zeros;
    lane_.write(object_bytes(header), never);
    return 0;
  }
  header.flags = flags;
  if (gauge_.is_slow() || gauge_.is_learning()) header.content = ChunkHeader::fragments;
  lane_.queue(object_bytes(header));
  if (header.content == ChunkHeader::fragments) return send_fragments(bytes);
  lane_.write(bytes, never);
  return bytes.size();
}

/// The sockets would take megabytes of plain bytes before the first verdict comes back.
void ChunkSender::await_short_backlog() {
  constexpr int short_backlog = 128 << 10;
  int backlog = 0;
  while (gauge_.is_learning() && ::ioctl(lane_.fd(), SIOCOUTQ, &backlog) == 0 && backlog > short_backlog &&
         !wait_for(lane_.fd(), POLLRDHUP, Clock::now())) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

std::uint64_t ChunkSender::send_fragments(std::span<const std::byte> bytes) {
  std::uint64_t sent = 0;
  packer_.start_transfer(bytes.size());
  while (!bytes.empty()) {
    await_short_backlog();
    const Fragment fragment = gauge_.should_pack() ? packer_.next_fragment(bytes) : plain_fragment(bytes);
    lane_.queue(object_bytes(fragment.header));
    lane_.write(fragment.body, never);
    gauge_.count_sent(fragment.body.size());
    sent += fragment.body.size();
    bytes = bytes.subspan(fragment.header.size);
  }
  return sent;
}

ChunkHeader ChunkReceiver::receive_header() {
  ChunkHeader header;
  lane_.read(writable_object_bytes(header), never);
  if (header.length > max_chunk || header.content > ChunkHeader::recent) fail(ErrorKind::protocol, "a malformed chunk");
  timer_.stop();
  return header;
}

void ChunkReceiver::read_timed(std::span<std::byte> into) {
  while (!into.empty()) {
    const std::size_t count = lane_.try_read(into);
    timer_.note_read(count);
    if (count == 0) wait_for(lane_.fd(), POLLIN, never);
    into = into.subspan(count);
  }
}

std::uint64_t ChunkReceiver::receive(const ChunkHeader& header, std::span<std::byte> into) {
  switch (header.content) {
    case ChunkHeader::bytes:
      read_timed(into);
      return into.size();
    case ChunkHeader::fragments:
      return receive_fragments(into);
    case ChunkHeader::zeros:
    case ChunkHeader::skipped:
      std::ranges::fill(into, std::byte{0});
      return 0;
    default:
      fail(ErrorKind::protocol, "only an upload can be named");
  }
}

std::uint64_t ChunkReceiver::receive_fragments(std::span<std::byte> into) {
  std::uint64_t received = 0;
  while (!into.empty()) {
    FragmentHeader header;
    lane_.read(writable_object_bytes(header), never);
    header.check(into.size());
    if (header.is_plain()) {
      read_timed(into.first(header.size));
    } else {
      // Packed bytes come no faster than the sender packs, so they say nothing of the link.
      timer_.stop();
      const auto body = body_.take(header.body_size);
      lane_.read(body, never);
      unpacker_.unpack(body, into.first(header.size));
    }
    received += header.body_size;
    into = into.subspan(header.size);
  }
  return received;
}

}  // namespace clpool
