#include "worker/executor/buffers.hpp"

#include <algorithm>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_spare_buffers = 64;
constexpr std::uint64_t max_spare_bytes = 256U << 20U;
// Some drivers count a fill's bytes in 32 bits.
constexpr std::uint64_t max_fill = 1U << 30U;

using Triple = std::array<std::size_t, 3>;
constexpr Triple no_origin{};

Triple origin_of(const Block& slice) { return {slice.offset % slice.row_pitch, slice.offset / slice.row_pitch, 0}; }
Triple region_of(const Block& slice) { return {slice.row_bytes, slice.rows, 1}; }

Block slice_of(const Block& block, std::uint64_t slice) {
  return {block.offset + slice * block.slice_pitch, block.row_bytes, block.rows, 1,
          block.rows > 1 ? block.row_pitch : block.row_bytes};
}

}  // namespace

DeviceBuffer Buffers::take(std::uint64_t size) {
  const auto found =
      std::find_if(spare_.rbegin(), spare_.rend(), [&](const DeviceBuffer& spare) { return spare.size == size; });
  if (found != spare_.rend()) {
    DeviceBuffer buffer = std::move(*found);
    spare_.erase(std::next(found).base());
    spare_bytes_ -= size;
    return buffer;
  }
  cl_int status = CL_SUCCESS;
  DeviceBuffer buffer{cl::Buffer(context_, CL_MEM_READ_WRITE, std::max<std::uint64_t>(size, 1), nullptr, &status),
                      size};
  check(status, "making a buffer");
  return buffer;
}

void Buffers::give_back(DeviceBuffer buffer) {
  if (buffer.size > max_spare_bytes) {
    // The driver frees it only when its commands are done, and the quota counts it as free from now on.
    timeline_.drain();
    return;
  }
  spare_bytes_ += buffer.size;
  spare_.push_back(std::move(buffer));
  for (; spare_.size() > max_spare_buffers || spare_bytes_ > max_spare_bytes; spare_.pop_front())
    spare_bytes_ -= spare_.front().size;
}

void Buffers::create(std::uint64_t id, std::uint64_t size) {
  DeviceBuffer buffer = take(size);
  zero(buffer, 0, size);
  live_[id] = std::move(buffer);
}

void Buffers::release(std::uint64_t id) {
  if (auto entry = live_.extract(id)) give_back(std::move(entry.mapped()));
}

void Buffers::release_all() {
  while (!live_.empty()) release(live_.begin()->first);
}

const DeviceBuffer& Buffers::at(std::uint64_t id) const {
  const auto found = live_.find(id);
  if (found == live_.end()) fail(ErrorKind::out_of_memory, "the device could not make buffer {}", id);
  return found->second;
}

void Buffers::write(const DeviceBuffer& buffer, const Block& block, std::uint64_t first,
                    std::span<const std::byte> bytes) {
  block.for_each_part(first, first + bytes.size(), [&](const Block& part, std::uint64_t packed) {
    const std::byte* host = bytes.data() + (packed - first);
    timeline_.issue("writing a buffer", [&](cl_command_queue queue, cl_event* event) {
      if (part.rows == 1)
        return clEnqueueWriteBuffer(queue, buffer.memory(), CL_FALSE, part.offset, part.row_bytes, host, 0, nullptr,
                                    event);
      return clEnqueueWriteBufferRect(queue, buffer.memory(), CL_FALSE, origin_of(part).data(), no_origin.data(),
                                      region_of(part).data(), part.row_pitch, 0, 0, 0, host, 0, nullptr, event);
    });
  });
}

void Buffers::read(const DeviceBuffer& buffer, const Block& block, std::uint64_t first, std::span<std::byte> bytes) {
  block.for_each_part(first, first + bytes.size(), [&](const Block& part, std::uint64_t packed) {
    std::byte* host = bytes.data() + (packed - first);
    timeline_.issue("reading a buffer", [&](cl_command_queue queue, cl_event* event) {
      if (part.rows == 1)
        return clEnqueueReadBuffer(queue, buffer.memory(), CL_FALSE, part.offset, part.row_bytes, host, 0, nullptr,
                                   event);
      return clEnqueueReadBufferRect(queue, buffer.memory(), CL_FALSE, origin_of(part).data(), no_origin.data(),
                                     region_of(part).data(), part.row_pitch, 0, 0, 0, host, 0, nullptr, event);
    });
  });
}

void Buffers::fill(const DeviceBuffer& buffer, std::uint64_t offset, std::uint64_t length, std::string_view pattern) {
  for (std::uint64_t done = 0; done < length; done += max_fill) {
    timeline_.issue("filling a buffer", [&](cl_command_queue queue, cl_event* event) {
      return clEnqueueFillBuffer(queue, buffer.memory(), pattern.data(), pattern.size(), offset + done,
                                 std::min(length - done, max_fill), 0, nullptr, event);
    });
  }
}

void Buffers::zero(const DeviceBuffer& buffer, std::uint64_t offset, std::uint64_t length) {
  static constexpr std::array<char, 4> zeros{};
  fill(buffer, offset, length, {zeros.data(), (offset | length) % zeros.size() == 0 ? zeros.size() : 1});
}

void Buffers::copy_slice(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target, const Block& to) {
  timeline_.issue("copying a buffer", [&](cl_command_queue queue, cl_event* event) {
    if (from.contiguous() && to.contiguous()) {
      return clEnqueueCopyBuffer(queue, source.memory(), target.memory(), from.offset, to.offset, from.bytes(), 0,
                                 nullptr, event);
    }
    return clEnqueueCopyBufferRect(queue, source.memory(), target.memory(), origin_of(from).data(),
                                   origin_of(to).data(), region_of(from).data(), from.row_pitch, 0, to.row_pitch, 0, 0,
                                   nullptr, event);
  });
}

void Buffers::copy(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target, const Block& to) {
  if (from.empty()) return;
  if (from.contiguous() && to.contiguous()) return copy_slice(source, from, target, to);
  // A slice at a time, as OpenCL wants a slice pitch to be a multiple of the row pitch.
  for (std::uint64_t slice = 0; slice < from.slices; ++slice) {
    if (source.memory() != target.memory()) {
      copy_slice(source, slice_of(from, slice), target, slice_of(to, slice));
      continue;
    }
    // Within one buffer, OpenCL wants equal pitches, and its test for overlap is coarse.
    const Block packed{0, from.row_bytes, from.rows};
    DeviceBuffer between = take(packed.bytes());
    copy_slice(source, slice_of(from, slice), between, packed);
    copy_slice(between, packed, target, slice_of(to, slice));
    give_back(std::move(between));
  }
}

}  // namespace clpool
