#include "common/transport/chunks.hpp"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <thread>

#include "common/base/fail.hpp"

namespace clpool {

void ChunkSender::queue_header(const OutgoingChunk& chunk, ChunkHeader::Content content) {
  lane_.queue(
      object_bytes(ChunkHeader{chunk.number, static_cast<std::uint32_t>(chunk.bytes.size()), content, chunk.flags}));
}

void ChunkSender::send_whole(const OutgoingChunk& chunk) {
  if (all_zeros(chunk.bytes)) {
    queue_header({chunk.number, chunk.bytes}, chunk.bytes.empty() ? ChunkHeader::skipped : ChunkHeader::zeros);
    lane_.flush(never);
  } else if (gauge_.is_slow() || gauge_.is_learning()) {
    queue_header(chunk, ChunkHeader::fragments);
    send_fragments(chunk.bytes);
  } else {
    queue_header(chunk, ChunkHeader::bytes);
    lane_.write(chunk.bytes, never);
    count_ += chunk.bytes.size();
  }
}

void ChunkSender::queue_names(std::span<const std::byte> bytes, std::span<const Fingerprint> names) {
  const std::string digest = chunk_digest(bytes);
  lane_.queue(std::as_bytes(std::span(digest)));
  lane_.queue(std::as_bytes(names));
  count_ += digest.size() + names.size_bytes();
}

bool ChunkSender::await_answer() {
  std::uint8_t has_chunk = 0;
  lane_.read(writable_object_bytes(has_chunk), never);
  return has_chunk == 1;
}

bool ChunkSender::send_cached(const OutgoingChunk& chunk, Fingerprint name) {
  queue_header({chunk.number, chunk.bytes}, ChunkHeader::cached);
  queue_names(chunk.bytes, {&name, 1});
  return await_answer();
}

bool ChunkSender::send_named(const OutgoingChunk& chunk, std::span<const Fingerprint> names) {
  queue_header(chunk, ChunkHeader::named);
  queue_names(chunk.bytes, names);
  unnamed_.clear();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == unnamed_page) unnamed_.append_range(page_at(chunk.bytes, i));
  }
  send_fragments(unnamed_);
  return await_answer();
}

std::vector<Fingerprint> ChunkSender::ask_for_pages(const OutgoingChunk& chunk) {
  queue_header(chunk, ChunkHeader::question);
  std::vector<Fingerprint> pages(page_count(chunk.bytes.size()));
  lane_.read(std::as_writable_bytes(std::span(pages)), never);
  return pages;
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

void ChunkSender::send_fragments(std::span<const std::byte> bytes) {
  packer_.start_transfer(bytes.size());
  while (!bytes.empty()) {
    await_short_backlog();
    const Fragment fragment = gauge_.should_pack() ? packer_.next_fragment(bytes) : plain_fragment(bytes);
    lane_.queue(object_bytes(fragment.header));
    lane_.write(fragment.body, never);
    gauge_.count_sent(fragment.body.size());
    count_ += fragment.body.size();
    bytes = bytes.subspan(fragment.header.size);
  }
}

ChunkHeader ChunkReceiver::receive_header() {
  ChunkHeader header;
  lane_.read(writable_object_bytes(header), never);
  if (header.length > max_chunk || header.content > ChunkHeader::question)
    fail(ErrorKind::protocol, "a malformed chunk");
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

void ChunkReceiver::receive_whole(const ChunkHeader& header, std::span<std::byte> into) {
  switch (header.content) {
    case ChunkHeader::bytes:
      count_ += into.size();
      return read_timed(into);
    case ChunkHeader::fragments:
      return receive_fragments(into);
    case ChunkHeader::zeros:
    case ChunkHeader::skipped:
      return void(std::ranges::fill(into, std::byte{0}));
    default:
      fail(ErrorKind::protocol, "a chunk has a form that is only for the other direction");
  }
}

std::string ChunkReceiver::receive_names(std::span<Fingerprint> names) {
  std::string digest(content_hash_bytes, '\0');
  lane_.read(std::as_writable_bytes(std::span(digest)), never);
  lane_.read(std::as_writable_bytes(names), never);
  count_ += digest.size() + names.size_bytes();
  return digest;
}

bool ChunkReceiver::answer(bool has_chunk) {
  lane_.write(object_bytes(static_cast<std::uint8_t>(has_chunk)), never);
  return has_chunk;
}

bool ChunkReceiver::receive_cached(const std::function<bool(Fingerprint, const std::string&)>& find) {
  Fingerprint name = 0;
  const std::string digest = receive_names({&name, 1});
  return answer(find(name, digest));
}

bool ChunkReceiver::receive_named(std::span<std::byte> into,
                                  const std::function<bool(std::span<const Fingerprint>)>& find) {
  std::vector<Fingerprint> names(page_count(into.size()));
  const std::string digest = receive_names(names);
  std::vector<std::span<std::byte>> gaps;
  std::size_t gap_bytes = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == unnamed_page) gap_bytes += gaps.emplace_back(page_at(into, i)).size();
  }
  auto sent = unnamed_.take(gap_bytes);
  receive_fragments(sent);
  for (const auto gap : gaps) {
    std::ranges::copy(sent.first(gap.size()), gap.begin());
    sent = sent.subspan(gap.size());
  }
  return answer(find(names) && chunk_digest(into) == digest);
}

void ChunkReceiver::receive_fragments(std::span<std::byte> into) {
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
    count_ += header.body_size;
    into = into.subspan(header.size);
  }
}

}  // namespace clpool
