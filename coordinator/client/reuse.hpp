#pragma once

#include <mutex>
#include <unordered_set>

#include "common/transport/chunks.hpp"

namespace clpool::client {

/// The client's side of leaving out the bytes that the other end has already. It only guesses which those are: a wrong
/// guess costs a round trip, and never a wrong byte. A session's lanes share it.
class Reuse {
 public:
  explicit Reuse(const LinkGauge& gauge) : gauge_(gauge) {}

  /// Takes the low halves of the fingerprints of the chunks in the worker's cache.
  void set_cached(std::span<const std::uint32_t> chunks);
  /// A `lasting` chunk is for that cache.
  void upload(ChunkSender& sender, std::uint64_t number, std::span<const std::byte> bytes, bool lasting);
  /// Takes the rest of the chunk that starts with `header`. Unchanged pages of `into` stay as they are.
  void download(ChunkReceiver& receiver, ChunkHeader header, std::span<std::byte> into);

 private:
  bool is_cached(Fingerprint chunk) const;
  void add_recent(std::span<const Fingerprint> pages);
  std::vector<Fingerprint> only_recent(std::vector<Fingerprint> pages) const;

  const LinkGauge& gauge_;
  mutable std::mutex mutex_;
  std::unordered_set<std::uint32_t> cached_;
  RecentPages recent_;
};

}  // namespace clpool::client
