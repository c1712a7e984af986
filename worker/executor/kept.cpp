#include "worker/executor/kept.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "common/base/fail.hpp"
#include "common/transport/frame.hpp"
#include "proto/executor.pb.h"

namespace clpool {
namespace {

constexpr std::size_t max_kept_ranges = 256;

}  // namespace

Kept::Kept(const cl::Context& context, const cl::Device& device, Timeline& timeline, Buffers& buffers)
    : context_(context),
      device_(device),
      timeline_(timeline),
      buffers_(buffers),
      memory_(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()) {
  std::thread([this] { serve(); }).detach();
}

std::uint64_t Kept::extra_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& range : ranges_) bytes += buffers_.holds(range->session_id, range->buffer) ? 0 : range->buffer.size;
  return bytes;
}

bool Kept::has_room(std::uint64_t copied_bytes) {
  const std::lock_guard lock(mutex_);
  return !broken_ && ranges_.size() < max_kept_ranges && extra_bytes() + copied_bytes <= memory_ / 4 &&
         (copied_bytes == 0 || buffers_.live_bytes() + copied_bytes <= memory_ / 2);
}

void Kept::keep(const wire::Keep& keep) {
  const DeviceBuffer& buffer = buffers_.at(keep.buffer());
  const bool in_place = keep.unchanging() && !buffer.image;
  if (!has_room(in_place ? 0 : keep.length())) return;
  const auto range = std::make_shared<Range>(Range{keep.fingerprint(), buffer, keep.offset(), keep.length()});
  if (in_place) {
    range->session_id = keep.buffer();
    buffers_.lend(keep.buffer(), range);
  } else {
    try {
      range->buffer = buffers_.take(keep.length());
      buffers_.copy(buffer, {std::exchange(range->offset, 0), keep.length()}, range->buffer, {0, keep.length()});
    } catch (const Error&) {
      return;
    }
  }
  timeline_.then([this, range] {
    const std::lock_guard lock(mutex_);
    range->filled = true;
  });
  // It counts against the limits from now on, however far the device lags.
  const std::lock_guard lock(mutex_);
  ranges_.push_back(range);
  holds_any_ = true;
}

void Kept::give_up_for(std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  while (!ranges_.empty() && extra_bytes() > 0 && buffers_.live_bytes() + extra_bytes() + size > memory_ / 10 * 9)
    ranges_.pop_front();
  holds_any_ = !ranges_.empty();
}

std::shared_ptr<const Kept::Range> Kept::take(const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      ranges_, [&](const auto& range) { return range->filled && range->fingerprint == fingerprint; });
  if (found == ranges_.end()) return {};
  auto range = *found;
  ranges_.erase(found);
  return range;
}

void Kept::serve() {
  try {
    cl::CommandQueue queue;
    for (wire::TakeKept message;;) {
      receive_message(kept_fd, message, never);
      const auto range = take(message.fingerprint());
      if (!range || range->size != message.size()) message.set_size(0);
      send_message(kept_fd, message, never);
      if (queue() == nullptr) queue = cl::CommandQueue(context_, device_);
      std::vector<std::byte> block(max_chunk);
      for (std::uint64_t done = 0; done < message.size(); done += block.size()) {
        block.resize(std::min(max_chunk, message.size() - done));
        check(queue.enqueueReadBuffer(range->buffer.memory, CL_TRUE, range->offset + done, block.size(), block.data()),
              "reading a buffer");
        send_bytes(kept_fd, block, never);
      }
    }
  } catch (const Error&) {
    ::shutdown(kept_fd, SHUT_RDWR);
    const std::lock_guard lock(mutex_);
    broken_ = true;
    ranges_.clear();
  }
}

}  // namespace clpool
