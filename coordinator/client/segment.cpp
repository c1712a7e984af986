#include "coordinator/client/segment.hpp"

#include <algorithm>
#include <cstring>

#include "proto/session.pb.h"

namespace clpool::client {
namespace {

void for_each_row(const HostRange& range, std::uint64_t first, std::uint64_t size, auto use) {
  const Block& block = range.block;
  for (std::uint64_t done = 0; done < size;) {
    const std::uint64_t column = (first + done) % block.row_bytes;
    const std::uint64_t count = std::min(block.row_bytes - column, size - done);
    use(range.base + block.row_offset((first + done) / block.row_bytes) + column, done, count);
    done += count;
  }
}

}  // namespace

void HostRange::gather(std::uint64_t first, std::span<std::byte> packed) const {
  for_each_row(*this, first, packed.size(), [&](const std::byte* row, std::uint64_t at, std::uint64_t size) {
    std::memcpy(packed.data() + at, row, size);
  });
}

void HostRange::scatter(std::uint64_t first, std::span<const std::byte> packed) const {
  for_each_row(*this, first, packed.size(), [&](std::byte* row, std::uint64_t at, std::uint64_t size) {
    std::memcpy(row, packed.data() + at, size);
  });
}

bool Segment::must_precede(const HostRange& range, bool is_read) const {
  return std::ranges::any_of(reads, [&](const HostRange& read) {
    // Small reads arrive in order by themselves.
    return read.begin() < range.end() && range.begin() < read.end() && (!is_read || range.is_bulk() || read.is_bulk());
  });
}

void Segment::abandon() {
  wire::Request stand_in;
  stand_in.mutable_list()->set_queue(queue);
  stand_in.mutable_list()->set_abandoned(true);
  request = stand_in.SerializeAsString();
  writes.clear();
  reads.clear();
  event_changes.clear();
  payload_bytes = result_bytes = upload_chunks = download_chunks = bulk_bytes = waits_for = 0;
}

}  // namespace clpool::client
