#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace clpool {

/// Bytes of a device's memory that many sessions draw on.
struct MemoryPot {
  std::atomic<std::uint64_t> limit = 0;  ///< A reload may put it below what is used.
  std::atomic<std::uint64_t> used = 0;

  std::uint64_t left() const { return left_beside(used); }
  std::uint64_t left_beside(std::uint64_t taken) const { return std::max(limit.load(), taken) - taken; }
  /// False, and takes nothing, if there are not that many.
  bool take(std::uint64_t bytes) {
    for (std::uint64_t seen = used; bytes <= left_beside(seen);) {
      if (used.compare_exchange_weak(seen, seen + bytes)) return true;
    }
    return false;
  }
};

/// What one peer may hold on one device: its own share, as far as the other peers leave room for it.
struct MemoryShare {
  MemoryPot& peer;
  MemoryPot& device;

  std::uint64_t left() const { return std::min(peer.left(), device.left()); }
  bool take(std::uint64_t bytes) const {
    if (!peer.take(bytes)) return false;
    if (device.take(bytes)) return true;
    peer.used -= bytes;
    return false;
  }
  void give_back(std::uint64_t bytes) const {
    peer.used -= bytes;
    device.used -= bytes;
  }
};

}  // namespace clpool
