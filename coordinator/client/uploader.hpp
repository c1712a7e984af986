#pragma once

#include <mutex>
#include <unordered_set>

#include "common/transport/chunks.hpp"
#include "common/transport/pages.hpp"

namespace clpool::client {

/// The bytes that the worker probably has. A wrong guess costs a round trip, and never a wrong byte. Any thread may
/// call it.
class HeldByWorker {
 public:
  /// Takes the low halves of the chunks' fingerprints.
  void set_cached(std::span<const std::uint32_t> chunks);
  bool has_cached(Fingerprint chunk) const;

  void add_recent(std::span<const Fingerprint> pages);
  /// The same pages, with `unnamed_page` for each that it lacks.
  std::vector<Fingerprint> only_recent(std::vector<Fingerprint> pages) const;

 private:
  mutable std::mutex mutex_;
  std::unordered_set<std::uint32_t> cached_;
  RecentPages recent_;
};

/// Sends the chunks of one lane, each by name as far as the worker has its bytes already.
class Uploader {
 public:
  Uploader(TlsStream& lane, LinkGauge& gauge, HeldByWorker& held)
      : lane_(lane), gauge_(gauge), held_(held), sender_(lane, gauge) {}

  /// A `lasting` chunk is for the worker's cache. Returns how many bytes had to travel.
  std::uint64_t send(std::uint64_t number, std::span<const std::byte> bytes, bool lasting);

 private:
  // These return whether the worker now has the chunk.
  bool send_as_cached(ChunkHeader header, std::span<const std::byte> bytes, Fingerprint chunk);
  bool send_as_recent(ChunkHeader header, std::span<const std::byte> bytes, std::span<const Fingerprint> names);
  bool await_answer();
  void queue_names(const ChunkHeader& header, std::span<const std::byte> bytes, std::span<const Fingerprint> names);

  TlsStream& lane_;
  LinkGauge& gauge_;
  HeldByWorker& held_;
  ChunkSender sender_;
  std::vector<std::byte> unnamed_;
  std::uint64_t sent_ = 0;  ///< Of the present chunk.
};

}  // namespace clpool::client
