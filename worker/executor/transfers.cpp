#include "worker/executor/transfers.hpp"

#include "common/base/fail.hpp"

namespace clpool {

void Transfers::begin_list(const ListSlot& slot) {
  payload_ = slot.payload_offset();
  results_ = slot.results_offset();
  uploads_end_ += slot.upload_chunks;
  downloads_end_ += slot.download_chunks;
}

std::span<std::byte> Transfers::await_upload() {
  ChunkSlot& slot = area_.uploads[next_upload_ % chunk_slots];
  timeline_.wait_until([&] { return slot.turn == ChunkSlot::full_with(next_upload_); });
  return std::span(area_.staging.uploads[next_upload_ % chunk_slots]).first(slot.length);
}

void Transfers::free_upload() {
  timeline_.then([&slot = area_.uploads[next_upload_++ % chunk_slots]] { slot.pass_turn(); });
  timeline_.mark();
  timeline_.retire();
}

std::span<std::byte> Transfers::await_download() {
  ChunkSlot& slot = area_.downloads[next_download_ % chunk_slots];
  timeline_.wait_until([&] { return slot.turn == ChunkSlot::empty_for(next_download_); });
  return area_.staging.downloads[next_download_ % chunk_slots];
}

void Transfers::publish_download(std::uint64_t length) {
  timeline_.then([&slot = area_.downloads[next_download_++ % chunk_slots], length] {
    slot.length = static_cast<std::uint32_t>(length);
    slot.pass_turn();
  });
  timeline_.mark();
  timeline_.retire();
}

void Transfers::transfer(const RangeUse& use) {
  const DeviceBuffer& buffer = buffers_.at(use.buffer);
  const std::uint64_t size = use.block.bytes();
  if (chunk_count(size) == 0) {
    std::uint64_t& cursor = use.writes() ? payload_ : results_;
    const auto bytes = std::span(area_.staging.lists).subspan(std::exchange(cursor, cursor + size), size);
    return use.writes() ? buffers_.write(buffer, use.block, 0, bytes) : buffers_.read(buffer, use.block, 0, bytes);
  }
  for (std::uint64_t first = 0; first < size; first += chunk_size(size)) {
    const std::uint64_t length = std::min(chunk_size(size), size - first);
    const auto bytes = use.writes() ? await_upload() : await_download().first(length);
    if (bytes.size() != length) fail(ErrorKind::protocol, "a chunk has {} bytes instead of {}", bytes.size(), length);
    timeline_.expect_mark();
    if (use.writes()) {
      buffers_.write(buffer, use.block, first, bytes);
      free_upload();
    } else {
      buffers_.read(buffer, use.block, first, bytes);
      publish_download(length);
    }
  }
}

void Transfers::end_list() {
  while (next_upload_ < uploads_end_) {
    await_upload();
    free_upload();
  }
  while (next_download_ < downloads_end_) {
    await_download();
    publish_download(0);
  }
}

void Transfers::reset() { next_upload_ = uploads_end_ = next_download_ = downloads_end_ = 0; }

}  // namespace clpool
