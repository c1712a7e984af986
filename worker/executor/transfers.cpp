#include "worker/executor/transfers.hpp"

#include <sys/mman.h>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

/// NVIDIA's driver puts a small write from unpinned memory into the kernels' own command stream. One from pinned memory
/// goes to a copy engine, which costs a second time slice when several processes share the GPU.
constexpr std::uint64_t max_unpinned_write = 16U << 10U;

}  // namespace

Transfers::Transfers(SharedArea& area, Timeline& timeline, Buffers& buffers)
    : area_(area), timeline_(timeline), buffers_(buffers) {
  const void* view = ::mmap(nullptr, sizeof(SharedArea), PROT_READ, MAP_SHARED, shared_area_fd, 0);
  if (view == MAP_FAILED) fail_errno("cannot map the shared memory");
  unpinned_ = &static_cast<const SharedArea*>(view)->staging;
}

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
    const std::uint64_t at = std::exchange(cursor, cursor + size);
    if (!use.writes()) return buffers_.read(buffer, use.block, 0, std::span(area_.staging.lists).subspan(at, size));
    const Staging& staging = size <= max_unpinned_write ? *unpinned_ : area_.staging;
    return buffers_.write(buffer, use.block, 0, std::span(staging.lists).subspan(at, size));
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
