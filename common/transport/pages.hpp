#pragma once

// A chunk consists of pages, so that a sender can name those that the receiver has already instead of sending them.

#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace clpool {

inline constexpr std::size_t page_bytes = 4096;
/// The most pages that a worker remembers for a session.
inline constexpr std::uint32_t max_recent_pages = 65536;

constexpr std::size_t page_count(std::size_t size) { return (size + page_bytes - 1) / page_bytes; }
template <class Byte>
std::span<Byte> page_at(std::span<Byte> chunk, std::size_t index) {
  return chunk.subspan(index * page_bytes, std::min(page_bytes, chunk.size() - index * page_bytes));
}

/// A quick hash of every byte. It only finds candidates: the chunk's digest decides.
using Fingerprint = std::uint64_t;
/// Stands for a page that is not named. Zeros never are, as they pack to less than a name.
inline constexpr Fingerprint unnamed_page = 0;

std::vector<Fingerprint> page_fingerprints(std::span<const std::byte> chunk);
Fingerprint chunk_fingerprint(std::span<const Fingerprint> pages);
/// With fewer names, the digest and the wait for the answer would cost more than they save.
bool is_worth_naming(std::span<const Fingerprint> names);
/// Its digest as a content of the cache.
std::string chunk_digest(std::span<const std::byte> chunk);

/// The pages that a session has moved most recently, each with a place for its bytes. The worker keeps the bytes. The
/// client keeps only this, to guess what the worker has.
class RecentPages {
 public:
  std::uint32_t size() const { return static_cast<std::uint32_t>(places_.size()); }
  std::optional<std::uint32_t> find(Fingerprint page) const;
  /// The same pages, with `unnamed_page` for each that is not here.
  std::vector<Fingerprint> only_recent(std::vector<Fingerprint> pages) const;
  /// Makes it the most recent. Returns its place if it is new: the oldest one's, once there are `capacity`.
  std::optional<std::uint32_t> touch(Fingerprint page, std::uint32_t capacity);

 private:
  struct Entry {
    Fingerprint page;
    std::uint32_t place;
  };
  std::list<Entry> by_age_;
  std::unordered_map<Fingerprint, std::list<Entry>::iterator> places_;
};

}  // namespace clpool
