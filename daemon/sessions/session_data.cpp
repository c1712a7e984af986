#include "daemon/sessions/session_data.hpp"

namespace clpool {

void SessionData::admitted(std::uint64_t number, const wire::CommandList& list) {
  for (const auto& command : list.commands()) {
    if (command.has_offer()) outbox.expect(number, command.offer());
    if (command.has_fetch()) inbox.expect(number, command.fetch());
    if (command.has_keep())
      keeps_.push_back({number, {peer_, command.keep().fingerprint(), command.keep().length(), kept_}});
    if (command.has_restore()) {
      const wire::Restore& restore = command.restore();
      inbox.expect(number, restore.length(),
                   cache_.restore({peer_, restore.fingerprint(), restore.digest()}, restore.length()));
    }
  }
}

void SessionData::refused(const wire::CommandList& list) {
  for (const auto& command : list.commands()) {
    if (command.has_offer())
      outbox.refuse(command.offer(), {ErrorKind::poisoned, "the list that was to offer it was refused"});
    if (command.has_fetch()) inbox.refuse(command.fetch());
  }
}

void SessionData::cancelled(std::uint64_t number) {
  outbox.withdraw(number, {ErrorKind::poisoned, "the list that was to offer it was cancelled"});
  inbox.withdraw(number, {ErrorKind::cancelled, "the list was cancelled"});
}

}  // namespace clpool
