#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace clpool {

/// Smaller contents are not worth a worker's cache.
inline constexpr std::uint64_t min_cached_bytes = 4U << 20U;

/// Bytes that a worker may have in its cache. They must not change while it lives. Copies share what has been worked
/// out, and any thread may call it.
class Content {
 public:
  using Take = std::function<void(std::span<const std::byte>)>;
  /// Calls `take` once, with those bytes. Several threads may call it at once.
  using Reader = std::function<void(std::uint64_t offset, std::uint64_t size, const Take& take)>;

  explicit Content(std::span<const std::byte> bytes);
  Content(std::uint64_t size, Reader read);

  std::uint64_t size() const;
  /// A hash of the size and a few samples. It tells only that a worker may have the bytes.
  const std::string& fingerprint() const;
  /// A hash of every byte, worked out on all cores.
  const std::string& digest() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace clpool
