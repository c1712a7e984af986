#pragma once

#include <deque>
#include <span>
#include <unordered_map>

#include "common/validation/block.hpp"
#include "worker/executor/timeline.hpp"

namespace clpool {

struct DeviceBuffer {
  cl::Buffer memory;
  std::uint64_t size = 0;
  std::weak_ptr<const void> borrower;  ///< While that lives, the buffer is not used again.
};

/// A session's buffers, and the commands that move their bytes. Host memory must stay valid until the device is done.
class Buffers {
 public:
  Buffers(cl::Context context, Timeline& timeline) : context_(std::move(context)), timeline_(timeline) {}

  void create(std::uint64_t id, std::uint64_t size);
  void release(std::uint64_t id);
  void release_all();
  const DeviceBuffer& at(std::uint64_t id) const;
  void lend(std::uint64_t id, const std::shared_ptr<const void>& borrower) { live_.at(id).borrower = borrower; }
  bool holds(std::uint64_t id, const DeviceBuffer& buffer) const;
  std::uint64_t live_bytes() const { return live_bytes_; }

  /// Holds old bytes. Once given back it may be taken again at once, as the queue keeps its uses in order.
  DeviceBuffer take(std::uint64_t size);
  void give_back(DeviceBuffer buffer);

  // `bytes` are those of the block's packed form, from `first` on, and at most a chunk.
  void write(const DeviceBuffer& buffer, const Block& block, std::uint64_t first, std::span<const std::byte> bytes);
  void read(const DeviceBuffer& buffer, const Block& block, std::uint64_t first, std::span<std::byte> bytes);
  void fill(const DeviceBuffer& buffer, std::uint64_t offset, std::uint64_t length, std::string_view pattern);
  void zero(const DeviceBuffer& buffer, std::uint64_t offset, std::uint64_t length);
  void copy(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target, const Block& to);

 private:
  /// Calls `issue(first, length)` for each step.
  void in_steps(std::uint64_t bytes, auto issue);
  void move_rows(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target, const Block& to,
                 std::uint64_t first, std::uint64_t end);

  cl::Context context_;
  Timeline& timeline_;
  cl::Kernel move_rows_;  ///< Built when first needed.
  std::unordered_map<std::uint64_t, DeviceBuffer> live_;
  std::uint64_t live_bytes_ = 0;
  std::uint64_t unmarked_bytes_ = 0;  ///< At most this much was filled or copied since the last mark.
  std::deque<DeviceBuffer> spare_;    ///< Allocating costs several small jobs' time.
  std::uint64_t spare_bytes_ = 0;
  std::uint64_t dropped_bytes_ = 0;  ///< At most this much awaits freeing in the driver.
};

}  // namespace clpool
