#pragma once

#include <deque>
#include <span>
#include <unordered_map>

#include "common/validation/ranges.hpp"
#include "worker/executor/images.hpp"
#include "worker/executor/timeline.hpp"

namespace clpool {

struct DeviceBuffer {
  cl::Buffer memory;  ///< Or the image.
  std::uint64_t size = 0;
  ImageSpec image;
  std::weak_ptr<const void> borrower;  ///< While that lives, the buffer is not used again.

  /// What it counts against the limits on memory.
  std::uint64_t padded_size() const { return image ? padded_bytes(image) : size; }
};

/// A session's buffers and images, and the commands that move their bytes. Host memory must stay valid until the device
/// is done.
class Buffers {
 public:
  Buffers(cl::Context context, Timeline& timeline, bool on_cpu)
      : context_(std::move(context)), timeline_(timeline), on_cpu_(on_cpu) {}

  void create(std::uint64_t id, std::uint64_t size, const ImageSpec& image);
  void release(std::uint64_t id);
  void release_all();
  const DeviceBuffer& at(std::uint64_t id) const;
  void lend(std::uint64_t id, const std::shared_ptr<const void>& borrower) { live_.at(id).borrower = borrower; }
  bool holds(std::uint64_t id, const DeviceBuffer& buffer) const;
  std::uint64_t live_bytes() const { return live_bytes_; }

  /// Holds old bytes. Once given back it may be taken again at once, as the queue keeps its uses in order.
  DeviceBuffer take(std::uint64_t size, const ImageSpec& image = {});
  void give_back(DeviceBuffer buffer);

  // `bytes` are those of the block's packed form, from `first` on, and at most a chunk.
  void write(const DeviceBuffer& buffer, const Block& block, std::uint64_t first, std::span<const std::byte> bytes);
  void read(const DeviceBuffer& buffer, const Block& block, std::uint64_t first, std::span<std::byte> bytes);
  void fill(const DeviceBuffer& buffer, std::uint64_t offset, std::uint64_t length, std::string_view pattern);
  void fill_pixels(const DeviceBuffer& image, const Block& block, std::string_view pattern);
  void zero(const DeviceBuffer& buffer, std::uint64_t offset, std::uint64_t length);
  void copy(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target, const Block& to);
  void copy_pixels(const wire::CopyImage& copy);

  /// An `image1d_buffer_t` that has a range from pixel `first` on. The driver keeps it while commands use it.
  struct View {
    cl::Memory image;
    std::uint32_t first = 0;
  };
  View image_over(const DeviceBuffer& buffer, std::uint64_t offset, const ImageSpec& image) const;

 private:
  /// The block as it lies in a buffer that holds its packed form from byte `first` on. The offset wraps around.
  static Block packed_from(const Block& block, std::uint64_t first) {
    return {0 - first, block.row_bytes, block.rows, block.slices};
  }
  /// Calls `issue(first, length)` for each step.
  void in_steps(std::uint64_t bytes, auto issue);
  void move_rows(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target, const Block& to,
                 std::uint64_t first, std::uint64_t end);
  // As `read` and `write`, but with a buffer's bytes from `offset` on.
  void image_to_buffer(const DeviceBuffer& image, const Block& block, std::uint64_t first, std::uint64_t length,
                       const DeviceBuffer& buffer, std::uint64_t offset);
  void buffer_to_image(const DeviceBuffer& image, const Block& block, std::uint64_t first, std::uint64_t length,
                       const DeviceBuffer& buffer, std::uint64_t offset);
  void copy_through_host(const DeviceBuffer& source, const Block& from, std::uint64_t from_first,
                         const DeviceBuffer& target, const Block& to, std::uint64_t to_first, std::uint64_t length);
  void copy_with_image(const DeviceBuffer& source, const Block& from, const DeviceBuffer& target, const Block& to,
                       std::uint64_t first, std::uint64_t length);

  cl::Context context_;
  Timeline& timeline_;
  bool on_cpu_;
  cl::Kernel move_rows_;  ///< Built when first needed.
  std::unordered_map<std::uint64_t, DeviceBuffer> live_;
  std::uint64_t live_bytes_ = 0;
  std::uint64_t unmarked_bytes_ = 0;  ///< At most this much was filled or copied since the last mark.
  std::deque<DeviceBuffer> spare_;    ///< Allocating costs several small jobs' time.
  std::uint64_t spare_bytes_ = 0;
  std::uint64_t dropped_bytes_ = 0;  ///< At most this much awaits freeing in the driver.
};

}  // namespace clpool
