#pragma once

#include <cstdint>
#include <span>

namespace clpool {

/// Bytes for an Inbox that are on this machine already.
class LocalParcels {
 public:
  virtual ~LocalParcels() = default;
  /// Whether `read` may be called yet. Throws if the bytes are not to be had.
  virtual bool is_ready() = 0;
  /// Several threads call it at once.
  virtual void read(std::uint64_t parcel, std::span<std::byte> into) const = 0;
};

}  // namespace clpool
