#include "coordinator/client/lanes.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/transport/chunks.hpp"

namespace clpool::client {

std::uint32_t lanes_each_way(const wire::SessionOpened& session) {
  return std::clamp(std::min(session.max_lanes(), std::thread::hardware_concurrency()), 1U, max_lanes);
}

Lanes::Lanes(Dialer dial, const wire::SessionOpened& session, LinkGauge& gauge, const Doorbell& done)
    : reuse(gauge),
      dial_(std::move(dial)),
      session_(session.id()),
      max_lanes_(lanes_each_way(session)),
      gauge_(gauge),
      done_(done) {}

void Lanes::add(Segment& segment) {
  segment.chunks_left = segment.upload_chunks + segment.download_chunks;
  const std::lock_guard lock(mutex_);
  add_transfers(uploads_, segment.writes, segment);
  add_transfers(downloads_, segment.reads, segment);
  if (segment.upload_chunks > 0) has_upload_.notify_all();
}

void Lanes::add_transfers(Direction& direction, const std::vector<HostRange>& ranges, Segment& segment) {
  for (const HostRange& range : ranges) {
    const std::uint64_t chunks = chunk_count(range.bytes());
    if (chunks == 0) continue;
    direction.transfers.push_back({range, &segment, direction.next_chunk, std::vector<bool>(chunks)});
    direction.next_chunk += chunks;
    direction.unclaimed += chunks;
  }
  for (; direction.lanes < std::min<std::uint64_t>(direction.unclaimed, max_lanes_); ++direction.lanes) {
    threads_.emplace_back(&Lanes::run_lane, this, &direction == &uploads_);
  }
}

Lanes::Chunk Lanes::claim(Direction& direction, std::uint64_t number) {
  const auto transfer = std::ranges::find_if(
      direction.transfers, [&](const Transfer& open) { return number - open.first_chunk < open.claimed.size(); });
  if (transfer == direction.transfers.end() || transfer->claimed[number - transfer->first_chunk]) {
    fail(ErrorKind::protocol, "the worker sent a chunk that was not asked for");
  }
  const std::uint64_t index = number - transfer->first_chunk;
  const std::uint64_t size = transfer->host.bytes();
  const std::uint64_t first = index * chunk_size(size);
  const Chunk chunk{transfer->host, transfer->segment, number, first, std::min(chunk_size(size), size - first)};
  transfer->claimed[index] = true;
  --direction.unclaimed;
  if (++transfer->claims == transfer->claimed.size()) direction.transfers.erase(transfer);
  return chunk;
}

void Lanes::finish(const Chunk& chunk) {
  chunk.segment->submission->bytes_moved += chunk.length;
  if (--chunk.segment->chunks_left == 0) done_.ring();
}

void Lanes::send_uploads(TlsStream& stream) {
  ChunkSender sender(stream, gauge_);
  std::vector<std::byte> packed;
  for (;;) {
    std::unique_lock lock(mutex_);
    has_upload_.wait(lock, [&] { return stopped_ || uploads_.unclaimed > 0; });
    if (stopped_) return;
    const Chunk chunk = claim(uploads_, uploads_.next_chunk - uploads_.unclaimed);
    lock.unlock();

    std::span bytes(chunk.host.base + chunk.host.block.offset + chunk.first, chunk.length);
    if (!chunk.host.block.contiguous()) {
      packed.resize(chunk.length);
      chunk.host.gather(chunk.first, bytes = packed);
    }
    reuse.upload(sender, chunk.number, bytes, chunk.host.lasting);
    bytes_sent += sender.take_count();
    finish(chunk);
  }
}

void Lanes::receive_downloads(TlsStream& stream) {
  stream.enlarge_buffers();
  ChunkReceiver receiver(stream, gauge_);
  std::vector<std::byte> packed;
  for (;;) {
    const ChunkHeader header = receiver.receive_header();
    std::unique_lock lock(mutex_);
    const Chunk chunk = claim(downloads_, header.number);
    lock.unlock();

    if (header.content != ChunkHeader::skipped) {
      if (header.length != chunk.length) fail(ErrorKind::protocol, "the worker sent a chunk of the wrong size");
      const bool in_place = chunk.host.block.contiguous();
      if (!in_place) packed.resize(chunk.length);
      const auto bytes =
          in_place ? std::span(chunk.host.base + chunk.host.block.offset + chunk.first, chunk.length) : packed;
      reuse.download(receiver, header, bytes);
      bytes_received += receiver.take_count();
      if (!in_place) chunk.host.scatter(chunk.first, bytes);
    }
    finish(chunk);
  }
}

void Lanes::run_lane(bool upload) {
  try {
    wire::Hello hello;
    hello.mutable_lane()->set_session(session_);
    hello.mutable_lane()->set_upload(upload);
    Greeted greeted = dial_(hello);
    std::unique_lock lock(mutex_);
    if (stopped_) return;
    TlsStream& stream = streams_.emplace_back(std::move(greeted.stream));
    lock.unlock();
    upload ? send_uploads(stream) : receive_downloads(stream);
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = Error(ErrorKind::lost, error.what());
    failed_ = true;
    done_.ring();
  }
}

std::optional<Error> Lanes::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Lanes::stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  for (const TlsStream& stream : streams_) stream.shut_down();
  has_upload_.notify_all();
  lock.unlock();
  threads_.clear();
  streams_.clear();
  dial_ = nullptr;
}

}  // namespace clpool::client
