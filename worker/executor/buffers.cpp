#include "worker/executor/buffers.hpp"

#include <algorithm>
#include <bit>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_spare_buffers = 64;
constexpr std::uint64_t max_spare_bytes = 256U << 20U;
/// The quota counts a released buffer as free at once, but the driver frees it only when its commands are done.
constexpr std::uint64_t max_dropped_bytes = 256U << 20U;
/// Fills and copies go in steps, so that a large one shows progress. Some drivers count a fill's bytes in 32 bits, too.
constexpr std::uint64_t max_step_bytes = 256U << 20U;

// Drivers differ in which rectangles they take, and some refuse ones that OpenCL permits. A kernel takes them all.
// Each item moves one run of the block's packed form. A layout is its offset, row pitch and slice pitch.
constexpr std::uint64_t run_bytes = 64;
constexpr const char* move_source = R"(
kernel void move_rows(global const uchar* source, ulong4 from, global uchar* target, ulong4 to,
                      ulong row_bytes, ulong rows, ulong first, ulong end) {
  ulong at = first + get_global_id(0) * RUN_BYTES;
  for (end = min(end, at + RUN_BYTES); at < end;) {
    const ulong row = at / row_bytes, x = at % row_bytes, y = row % rows, z = row / rows;
    const ulong count = min(row_bytes - x, end - at);
    const ulong in = from.x + y * from.y + z * from.z + x, out = to.x + y * to.y + z * to.z + x;
    for (ulong i = 0; i < count; ++i) target[out + i] = source[in + i];
    at += count;
  }
})";

cl_ulong4 layout_of(const Block& block) { return {{block.offset, block.row_pitch, block.slice_pitch}}; }

}  // namespace

DeviceBuffer Buffers::take(std::uint64_t size, const ImageSpec& image) {
  const auto found = std::find_if(spare_.rbegin(), spare_.rend(), [&](const DeviceBuffer& spare) {
    return spare.size == size && spare.image == image;
  });
  if (found != spare_.rend()) {
    DeviceBuffer buffer = std::move(*found);
    spare_.erase(std::next(found).base());
    spare_bytes_ -= buffer.padded_size();
    return buffer;
  }
  if (image) return {cl::Buffer(make_image(context_, image)(), true), size, image};
  cl_int status = CL_SUCCESS;
  DeviceBuffer buffer{cl::Buffer(context_, CL_MEM_READ_WRITE, std::max<std::uint64_t>(size, 1), nullptr, &status),
                      size};
  check(status, "making a buffer");
  return buffer;
}

void Buffers::give_back(DeviceBuffer buffer) {
  if (!buffer.borrower.expired()) return;
  if (buffer.padded_size() > max_spare_bytes) {
    dropped_bytes_ += buffer.padded_size();
  } else {
    spare_bytes_ += buffer.padded_size();
    spare_.push_back(std::move(buffer));
  }
  for (; spare_.size() > max_spare_buffers || spare_bytes_ > max_spare_bytes; spare_.pop_front()) {
    spare_bytes_ -= spare_.front().padded_size();
    dropped_bytes_ += spare_.front().padded_size();
  }
  if (dropped_bytes_ <= max_dropped_bytes) return;
  timeline_.drain();
  dropped_bytes_ = 0;
}

void Buffers::create(std::uint64_t id, std::uint64_t size, const ImageSpec& image) {
  DeviceBuffer buffer = take(size, image);
  zero(buffer, 0, size);
  live_bytes_ += buffer.padded_size();
  live_[id] = std::move(buffer);
}

void Buffers::release(std::uint64_t id) {
  auto entry = live_.extract(id);
  if (!entry) return;
  live_bytes_ -= entry.mapped().padded_size();
  give_back(std::move(entry.mapped()));
}

bool Buffers::holds(std::uint64_t id, const DeviceBuffer& buffer) const {
  const auto found = live_.find(id);
  return found != live_.end() && found->second.memory() == buffer.memory();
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
  if (bytes.empty()) return;
  if (buffer.image) {
    return for_each_box(buffer.image, block, first, bytes.size(), [&](auto& origin, auto& region, std::uint64_t at) {
      timeline_.issue("writing an image", [&](cl_command_queue queue, cl_event* event) {
        return clEnqueueWriteImage(queue, buffer.memory(), CL_FALSE, origin.data(), region.data(), 0, 0, &bytes[at], 0,
                                   nullptr, event);
      });
    });
  }
  if (block.contiguous()) {
    return timeline_.issue("writing a buffer", [&](cl_command_queue queue, cl_event* event) {
      return clEnqueueWriteBuffer(queue, buffer.memory(), CL_FALSE, block.offset + first, bytes.size(), bytes.data(), 0,
                                  nullptr, event);
    });
  }
  DeviceBuffer packed = take(max_chunk);
  write(packed, Block{0, bytes.size()}, 0, bytes);
  move_rows(packed, packed_from(block, first), buffer, block, first, first + bytes.size());
  give_back(std::move(packed));
}

void Buffers::read(const DeviceBuffer& buffer, const Block& block, std::uint64_t first, std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  if (buffer.image) {
    return for_each_box(buffer.image, block, first, bytes.size(), [&](auto& origin, auto& region, std::uint64_t at) {
      timeline_.issue("reading an image", [&](cl_command_queue queue, cl_event* event) {
        return clEnqueueReadImage(queue, buffer.memory(), CL_FALSE, origin.data(), region.data(), 0, 0, &bytes[at], 0,
                                  nullptr, event);
      });
    });
  }
  if (block.contiguous()) {
    return timeline_.issue("reading a buffer", [&](cl_command_queue queue, cl_event* event) {
      return clEnqueueReadBuffer(queue, buffer.memory(), CL_FALSE, block.offset + first, bytes.size(), bytes.data(), 0,
                                 nullptr, event);
    });
  }
  DeviceBuffer packed = take(max_chunk);
  move_rows(buffer, block, packed, packed_from(block, first), first, first + bytes.size());
  read(packed, Block{0, bytes.size()}, 0, bytes);
  give_back(std::move(packed));
}

void Buffers::in_steps(std::uint64_t bytes, auto issue) {
  for (std::uint64_t first = 0; first < bytes; first += max_step_bytes) {
    const std::uint64_t length = std::min(bytes - first, max_step_bytes);
    issue(first, length);
    unmarked_bytes_ += length;
    if (unmarked_bytes_ < max_step_bytes) continue;
    timeline_.mark();
    unmarked_bytes_ = 0;
  }
}

void Buffers::fill(const DeviceBuffer& buffer, std::uint64_t offset, std::uint64_t length, std::string_view pattern) {
  if (buffer.image) return fill_pixels(buffer, Block{offset, length}, pattern);
  in_steps(length, [&](std::uint64_t first, std::uint64_t bytes) {
    timeline_.issue("filling a buffer", [&](cl_command_queue queue, cl_event* event) {
      return clEnqueueFillBuffer(queue, buffer.memory(), pattern.data(), pattern.size(), offset + first, bytes, 0,
                                 nullptr, event);
    });
  });
}

// Through a buffer, as a driver's own fill takes a color, which need not set every bit of a pixel.
void Buffers::fill_pixels(const DeviceBuffer& image, const Block& block, std::string_view pattern) {
  constexpr std::uint64_t max_filled_bytes = 4U << 20U;
  if (block.empty()) return;
  DeviceBuffer filled = take(std::min(std::bit_ceil(block.bytes()), max_filled_bytes));
  fill(filled, 0, filled.size, pattern);
  in_steps(block.bytes(), [&](std::uint64_t first, std::uint64_t length) {
    for (std::uint64_t done = 0; done < length; done += filled.size)
      buffer_to_image(image, block, first + done, std::min(filled.size, length - done), filled, 0);
  });
  give_back(std::move(filled));
}

void Buffers::zero(const DeviceBuffer& buffer, std::uint64_t offset, std::uint64_t length) {
  static constexpr std::array<char, 4> zeros{};
  // A CPU's driver fills single bytes with memset, and words one at a time.
  const bool in_words = !on_cpu_ && (offset | length) % zeros.size() == 0;
  fill(buffer, offset, length, {zeros.data(), in_words ? zeros.size() : 1});
}

void Buffers::move_rows(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target, const Block& to,
                        std::uint64_t first, std::uint64_t end) {
  if (move_rows_() == nullptr) {
    timeline_.drain();
    const auto compiling = timeline_.progress().while_compiling();
    const cl::Program program(context_, move_source);
    check(program.build(fmt::format("-DRUN_BYTES={}", run_bytes).c_str()), "building the kernel that moves rectangles");
    move_rows_ = cl::Kernel(program, "move_rows");
  }
  cl_uint index = 0;
  const auto set = [&](const auto&... values) {
    (check(move_rows_.setArg(index++, values), "setting an argument"), ...);
  };
  set(source.memory, layout_of(from), target.memory, layout_of(to), from.row_bytes, from.rows, first, end);
  const std::size_t group = 64;
  const std::size_t items = ((end - first - 1) / (run_bytes * group) + 1) * group;
  timeline_.issue("moving a rectangle", [&](cl_command_queue queue, cl_event* event) {
    return clEnqueueNDRangeKernel(queue, move_rows_(), 1, nullptr, &items, &group, 0, nullptr, event);
  });
}

void Buffers::copy(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target, const Block& to) {
  if (from.empty()) return;
  in_steps(from.bytes(), [&](std::uint64_t first, std::uint64_t bytes) {
    if (source.image || target.image) return copy_with_image(source, from, target, to, first, bytes);
    if (!from.contiguous() || !to.contiguous()) return move_rows(source, from, target, to, first, first + bytes);
    timeline_.issue("copying a buffer", [&](cl_command_queue queue, cl_event* event) {
      return clEnqueueCopyBuffer(queue, source.memory(), target.memory(), from.offset + first, to.offset + first, bytes,
                                 0, nullptr, event);
    });
  });
}

}  // namespace clpool
