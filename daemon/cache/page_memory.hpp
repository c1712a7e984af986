#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "common/transport/pages.hpp"

namespace clpool {

/// Copies of the pages that one session has moved most recently. They are not the device's, so nothing that happens to
/// a buffer can make them stale. Any thread may call it.
class PageMemory {
 public:
  /// What all sessions draw on.
  struct Budget {
    std::atomic<std::int64_t> bytes_left = 1 << 30;
  };

  explicit PageMemory(Budget& budget) : budget_(budget) {}
  PageMemory(const PageMemory&) = delete;
  PageMemory& operator=(const PageMemory&) = delete;
  ~PageMemory();

  /// Makes room for a few more chunks. New memory is slow to touch, so call this when no transfer waits for it.
  void grow_ahead();
  void add(std::span<const std::byte> chunk, std::span<const Fingerprint> pages);
  std::vector<Fingerprint> only_recent(std::vector<Fingerprint> pages);
  /// Fills in the named pages of the chunk. False if one is missing.
  bool recall(std::span<const Fingerprint> names, std::span<std::byte> chunk);

 private:
  static constexpr std::uint32_t pages_per_slab = 256;
  /// It must start as zeros: a client may name a short page as a whole one, and test what follows it by the digest.
  using Slab = std::array<std::array<std::byte, page_bytes>, pages_per_slab>;

  std::uint32_t capacity() const { return static_cast<std::uint32_t>(slabs_.size()) * pages_per_slab; }
  std::byte* bytes_at(std::uint32_t place) { return (*slabs_[place / pages_per_slab])[place % pages_per_slab].data(); }
  /// Whether it is short of room for so many more pages, and may take more. Under the lock.
  bool should_grow(std::size_t pages) const;
  void add_slab(std::unique_ptr<Slab> slab);

  Budget& budget_;
  std::mutex mutex_;
  RecentPages recent_;
  std::vector<std::unique_ptr<Slab>> slabs_;
};

}  // namespace clpool
