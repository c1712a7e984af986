#pragma once

#include "daemon/tickets/inbox.hpp"
#include "daemon/tickets/outbox.hpp"

namespace clpool {

/// The bytes of a session that neither come from its client nor go there. The session's thread tells it of each list
/// that has such commands.
class SessionData {
 public:
  SessionData(Executor& executor, Inbox::Dial dial, std::chrono::milliseconds max_lifetime)
      : outbox(executor, max_lifetime), inbox(executor, std::move(dial), max_lifetime) {}

  void admitted(std::uint64_t number, const wire::CommandList& list);
  void refused(const wire::CommandList& list);
  void cancelled(std::uint64_t number);

  Outbox outbox;
  Inbox inbox;
};

}  // namespace clpool
