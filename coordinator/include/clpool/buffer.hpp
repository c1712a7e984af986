#pragma once

#include <clpool/types.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

namespace clpool {
namespace client {
struct BufferState;
}

/// What commands may do with a buffer's bytes.
enum class Access : std::uint32_t { none = 0, read = 1, write = 2, read_write = 3 };

/// Which commands may use a buffer.
enum class Usage : std::uint32_t { transfer = 1, dispatch = 2, constant = 4, any = 7 };

constexpr Usage operator|(Usage a, Usage b) {
  return static_cast<Usage>(static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b));
}

struct BufferOptions {
  std::string name;                         ///< For messages.
  Access access = Access::read_write;       ///< For kernels and copies.
  Access host_access = Access::read_write;  ///< For `read`, and for `write`, `update`, `fill` and `discard`.
  Usage usage = Usage::any;
  /// For `Session::upload`. Nothing can write the buffer afterwards, and large contents cross the network only if the
  /// worker does not have them in its cache.
  bool immutable = false;
};

/// What the host keeps in a buffer. A size of 0 is raw bytes, which suit any parameter.
struct Element {
  std::uint64_t size = 0;
  std::optional<Scalar> scalar;
};

template <class T>
constexpr Element element_of() {
  if constexpr (std::is_same_v<T, std::byte>) {
    return {};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {sizeof(T), sizeof(T) == 4 ? Scalar::f32 : Scalar::f64};
  } else if constexpr (std::is_integral_v<T>) {
    constexpr int width = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
    return {sizeof(T), static_cast<Scalar>(1 + 2 * width + (std::is_signed_v<T> ? 0 : 1))};
  } else {
    return {sizeof(T), {}};
  }
}

/// A range of bytes in a buffer on a worker. The buffer lives until its last handle and last list are gone.
class RawBuffer {
 public:
  RawBuffer() = default;

  explicit operator bool() const { return state_ != nullptr; }
  const std::string& name() const;
  std::uint64_t offset_bytes() const { return offset_; }
  std::uint64_t size_bytes() const { return size_; }
  const Element& element() const { return element_; }
  /// A part of this range, as raw bytes. Throws `bad_range` if it lies outside.
  RawBuffer bytes(std::uint64_t offset, std::uint64_t size) const;

  const std::shared_ptr<client::BufferState>& state() const { return state_; }

 protected:
  RawBuffer elements(std::uint64_t first, std::uint64_t count, std::uint64_t element_size) const;
  Element element_;

 private:
  friend class Session;
  std::shared_ptr<client::BufferState> state_;
  std::uint64_t offset_ = 0;
  std::uint64_t size_ = 0;
};

/// A range of elements in a buffer on a worker. Binding it to a parameter of another type is refused.
template <class T>
class Buffer : public RawBuffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  /// Reads the bytes of `raw` as elements of T.
  explicit Buffer(const RawBuffer& raw) : RawBuffer(raw) { element_ = element_of<T>(); }

  std::uint64_t size() const { return size_bytes() / sizeof(T); }
  Buffer slice(std::uint64_t first, std::uint64_t count) const { return Buffer(elements(first, count, sizeof(T))); }
};

/// The size of a 2D or 3D block: bytes in a row, rows in a slice, and slices.
struct Region {
  std::uint64_t row_bytes = 0;
  std::uint64_t rows = 1;
  std::uint64_t slices = 1;
};

/// Where a block lies in a buffer or in host memory, in bytes. A pitch of 0 means packed.
struct Layout {
  std::uint64_t offset = 0;
  std::uint64_t row_pitch = 0;
  std::uint64_t slice_pitch = 0;
};

}  // namespace clpool
