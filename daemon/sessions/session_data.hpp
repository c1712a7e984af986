#pragma once

#include "daemon/cache/content_cache.hpp"
#include "daemon/tickets/inbox.hpp"
#include "daemon/tickets/outbox.hpp"

namespace clpool {

/// The bytes of a session that neither come from its client nor go there. The session's thread tells it of each list
/// that has such commands.
class SessionData {
 public:
  SessionData(Executor& executor, Inbox::Dial dial, std::chrono::milliseconds max_lifetime, ContentCache& cache,
              std::string peer)
      : outbox(executor, max_lifetime),
        inbox(executor, std::move(dial), max_lifetime),
        cache_(cache),
        peer_(std::move(peer)),
        kept_(executor.kept()) {}

  bool look_up(const std::string& fingerprint) { return cache_.look_up(peer_, fingerprint); }
  std::vector<Fingerprint> cached_chunks() { return cache_.chunks_of(peer_); }
  void admitted(std::uint64_t number, const wire::CommandList& list);
  void refused(const wire::CommandList& list);
  void cancelled(std::uint64_t number);
  /// Before the client hears of it, so that its next session finds what the list has kept.
  void ended(std::uint64_t number) {
    for (; !keeps_.empty() && keeps_.front().first <= number; keeps_.pop_front())
      cache_.save_later(keeps_.front().second);
  }
  /// What the lists that have not ended are to keep.
  auto take_keeps() { return std::exchange(keeps_, {}); }

  Outbox outbox;
  Inbox inbox;

 private:
  ContentCache& cache_;
  std::string peer_;
  std::shared_ptr<const Fd> kept_;
  std::deque<std::pair<std::uint64_t, ContentCache::Unsaved>> keeps_;  ///< With their lists' numbers.
};

}  // namespace clpool
