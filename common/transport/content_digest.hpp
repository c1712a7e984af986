#pragma once

// A content's digest is the SHA-256 of its parcels' SHA-256s. So many cores can work it out, and each parcel of a cache
// entry can be checked as it is read.

#include "common/base/crypto.hpp"
#include "common/transport/flow.hpp"

namespace clpool {

/// The hashes of the parcels that `bytes` consists of, end to end.
inline std::string parcel_hashes(std::span<const std::byte> bytes) {
  std::string hashes;
  for (std::uint64_t i = 0; i < parcel_count(bytes.size()); ++i)
    hashes += sha256({reinterpret_cast<const char*>(bytes.data()) + i * parcel_bytes, parcel_size(bytes.size(), i)});
  return hashes;
}

}  // namespace clpool
