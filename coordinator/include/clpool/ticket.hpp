#pragma once

#include <chrono>
#include <memory>

namespace clpool {
namespace client {
struct TicketState;
}

inline constexpr std::chrono::seconds ticket_lifetime{60};

/// One session's leave for another to fetch one range, once. The bytes go from worker to worker. `Session::ticket`
/// makes one, and `List::offer` and `List::fetch` use it.
class Ticket {
 public:
  explicit Ticket(std::shared_ptr<client::TicketState> state) : state_(std::move(state)) {}

  const std::shared_ptr<client::TicketState>& state() const { return state_; }

 private:
  std::shared_ptr<client::TicketState> state_;
};

}  // namespace clpool
