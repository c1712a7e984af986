#pragma once

// Packed bytes travel as fragments, each compressed by itself. So one is on the wire while the next is being made, and
// nothing of one transfer can shorten another.

#include <cstdint>
#include <memory>
#include <span>

#include "common/base/scratch.hpp"
#include "common/transport/byte_filter.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace clpool {

inline constexpr std::size_t max_fragment = 64U << 10U;
/// Only a transfer's last fragment may be smaller.
inline constexpr std::size_t min_fragment = 16U << 10U;

/// Precedes a fragment's body. That is the bytes themselves if the two sizes are equal. Otherwise it is a filter's
/// number and then each plane: a 32-bit size and a zstd frame, or the plane as it is if that is its size.
struct FragmentHeader {
  /// Throws `protocol` unless it is a fragment of the `room` bytes that are still owed, and its body is no longer.
  void check(std::size_t room) const;
  bool is_plain() const { return body_size == size; }

  std::uint32_t size = 0;
  std::uint32_t body_size = 0;
};

struct Fragment {
  FragmentHeader header;
  std::span<const std::byte> body;
};

/// The first fragment of `rest`, as it is.
Fragment plain_fragment(std::span<const std::byte> rest, std::size_t most = max_fragment);

template <class T>
std::span<const std::byte> object_bytes(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}
template <class T>
std::span<std::byte> writable_object_bytes(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

/// Makes fragments, with a filter that suits the data. For one thread at a time.
class Packer {
 public:
  /// The bytes that follow may be of another kind than the last.
  void start_transfer(std::size_t size);
  /// The first fragment of `rest`, which is plain if it does not shrink. Its body lasts until the next call.
  Fragment next_fragment(std::span<const std::byte> rest);

 private:
  struct Free {
    void operator()(ZSTD_CCtx_s* context) const;
  };
  std::span<const std::byte> compress(std::span<const std::byte> fragment);

  std::unique_ptr<ZSTD_CCtx_s, Free> context_;
  ScratchBytes filtered_;
  ScratchBytes body_;
  ByteFilter filter_;
  std::size_t until_choice_ = 0;  ///< Bytes, until the filter is chosen again.
  double first_ratio_ = 1;        ///< Of the fragment for which it was chosen.
  std::size_t plain_left_ = 0;    ///< Bytes that go untried, since the last try gained nothing.
  bool at_start_ = false;
};

/// For one thread at a time. It writes only to the range that it is given, and throws `protocol` unless the input
/// fills that exactly.
class Unpacker {
 public:
  void unpack(std::span<const std::byte> body, std::span<std::byte> fragment);
  /// From whole fragments with their headers.
  void unpack_all(std::span<const std::byte> fragments, std::span<std::byte> into);

 private:
  struct Free {
    void operator()(ZSTD_DCtx_s* context) const;
  };
  void decompress(std::span<const std::byte> frame, std::span<std::byte> plane);

  std::unique_ptr<ZSTD_DCtx_s, Free> context_;
  ScratchBytes filtered_;
};

}  // namespace clpool
