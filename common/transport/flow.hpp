#pragma once

// How a session's bytes are cut up, and how many may be on their way. Both ends work these out alike.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace clpool {

/// A transfer up to this size shares a frame with its list. A larger one goes over the lanes in chunks.
inline constexpr std::uint64_t max_inline_transfer = 256U << 10U;
inline constexpr std::uint64_t max_chunk = 1U << 20U;
inline constexpr std::uint32_t max_lanes = 8;

/// A client's credit: the lists that have no outcome yet stay within these, so the worker can always read on, and a
/// cancel never waits behind data.
inline constexpr std::uint64_t window_bytes = 4U << 20U;
inline constexpr std::uint32_t window_lists = 1024;
inline constexpr std::uint32_t max_request_bytes = 2U << 20U;
/// What the kernels of one list may print.
inline constexpr std::uint32_t max_printed_bytes = 4U << 20U;

inline constexpr std::uint64_t cache_line = 64;
constexpr std::uint64_t pad_to_line(std::uint64_t bytes) { return (bytes + cache_line - 1) / cache_line * cache_line; }

/// The share of the window that a list takes.
constexpr std::uint64_t window_cost(std::uint64_t message, std::uint64_t payload, std::uint64_t results) {
  return pad_to_line(message) + pad_to_line(payload) + pad_to_line(results);
}

/// Smaller for a small transfer, so that it too spreads over the lanes.
constexpr std::uint64_t chunk_size(std::uint64_t transfer) {
  return std::clamp(std::bit_floor(transfer / max_lanes), max_inline_transfer / 2, max_chunk);
}

/// 0 for a transfer that goes inline.
constexpr std::uint64_t chunk_count(std::uint64_t transfer) {
  return transfer <= max_inline_transfer ? 0 : (transfer - 1) / chunk_size(transfer) + 1;
}

/// Bytes that come from another worker or from the cache, or go to another worker, do so in parcels. A session has room
/// for `parcel_slots` each way.
inline constexpr std::uint64_t parcel_bytes = 128U << 10U;
inline constexpr std::uint64_t parcel_slots = 128;
inline constexpr std::size_t ticket_secret_bytes = 16;
inline constexpr std::size_t node_key_bytes = 32;
inline constexpr std::size_t content_hash_bytes = 32;

/// An empty range takes one too, so that its fetch still waits for its offer.
constexpr std::uint64_t parcel_count(std::uint64_t size) { return size == 0 ? 1 : (size - 1) / parcel_bytes + 1; }
constexpr std::uint64_t parcel_size(std::uint64_t size, std::uint64_t parcel) {
  return std::min(parcel_bytes, size - parcel * parcel_bytes);
}

inline bool all_zeros(std::span<const std::byte> bytes) {
  return bytes.empty() ||
         (bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace clpool
