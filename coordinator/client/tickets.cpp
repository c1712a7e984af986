#include "common/base/crypto.hpp"
#include "coordinator/client/list_builder.hpp"

namespace clpool {

Ticket Session::ticket(const Session& receiver, std::chrono::milliseconds lifetime) const {
  if (receiver.state_ == state_) fail(ErrorKind::usage, "a ticket is for another session; within one, use a copy");
  if (lifetime.count() <= 0) fail(ErrorKind::usage, "a ticket's lifetime must be above 0");
  auto ticket = std::make_shared<client::TicketState>();
  ticket->secret = random_bytes(ticket_secret_bytes);
  ticket->lifetime_ms = static_cast<std::uint64_t>(lifetime.count());
  ticket->source = state_->connection->address();
  ticket->receiver = receiver.state_->connection->address();
  return Ticket(std::move(ticket));
}

void spread(std::span<const Replica> replicas, std::chrono::milliseconds lifetime) {
  // Each worker passes one stretch on while the next arrives.
  constexpr std::uint64_t stretch = parcel_slots * parcel_bytes / 4;
  if (replicas.empty()) return;
  const std::uint64_t size = replicas.front().range.size_bytes();
  for (const Replica& replica : replicas) {
    if (replica.range.size_bytes() == size) continue;
    fail(ErrorKind::bad_range, "the range of \"{}\" has {} bytes, but the one to spread has {}", replica.range.name(),
         replica.range.size_bytes(), size);
  }
  for (std::uint64_t first = 0; first < size; first += stretch) {
    const std::uint64_t length = std::min(stretch, size - first);
    for (std::size_t i = 1; i < replicas.size(); ++i) {
      const Replica& from = replicas[i - 1];
      const Replica& to = replicas[i];
      const Ticket ticket = from.session.ticket(to.session, lifetime);
      from.list->offer(from.range.bytes(first, length), ticket);
      to.list->fetch(ticket, to.range.bytes(first, length));
    }
  }
}

}  // namespace clpool
