#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <thread>

#include "common/transport/pages.hpp"
#include "daemon/cache/content_store.hpp"
#include "daemon/tickets/local_parcels.hpp"

namespace clpool {

/// The contents that peers have asked this worker to keep. They are taken from the executors, hashed and stored when
/// the worker falls quiet, or as soon as someone wants one, so that a first transfer pays for none of that. Any thread
/// may call it.
class ContentCache {
 public:
  /// A range that an executor holds for the cache, or a chunk that was copied as it arrived.
  struct Unsaved {
    std::string peer;
    std::string fingerprint;
    std::uint64_t size = 0;
    std::shared_ptr<const Fd> executor;  ///< For wire::TakeKept.
    Deadline since;
    bool wanted = false;
    std::shared_ptr<const std::vector<std::byte>> chunk;  ///< In place of `executor`.
  };

  ContentCache(const std::filesystem::path& folder, std::uint64_t limit, std::function<bool()> worker_is_busy);
  ~ContentCache();

  std::uint64_t limit() const { return store_.limit(); }
  void save_later(Unsaved range);
  /// Whether some content with that fingerprint is stored, or will be.
  bool may_have(const std::string& peer, const std::string& fingerprint);
  /// The same, for a peer that is about to restore it.
  bool look_up(const std::string& peer, const std::string& fingerprint);
  std::shared_ptr<LocalParcels> restore(ContentName name, std::uint64_t size);

  // An upload's chunk is a content too, with a shorter fingerprint.
  /// Drops it if too many wait to be saved. Saving can keep up with a slow link, so for that it starts in time.
  void keep_chunk(const std::string& peer, Fingerprint chunk, std::span<const std::byte> bytes, bool slow_link);
  /// False unless `into` now has bytes with that digest.
  bool read_chunk(const std::string& peer, Fingerprint chunk, const std::string& digest, std::span<std::byte> into);
  std::vector<Fingerprint> chunks_of(const std::string& peer);

 private:
  class Restoration;
  /// True if there is such a range.
  bool hurry(const std::string& peer, const std::string& fingerprint);
  void run();
  void await_quiet();
  void save(const Unsaved& range);
  void save_range(const Unsaved& range);

  ContentStore store_;
  const std::function<bool()> worker_is_busy_;
  Deadline last_busy_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Unsaved> unsaved_;  ///< The one being saved too.
  std::uint64_t unsaved_chunk_bytes_ = 0;
  bool stopping_ = false;
  std::jthread saver_{[this] { run(); }};
};

}  // namespace clpool
