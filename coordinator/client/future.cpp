#include "coordinator/client/connection.hpp"

namespace clpool {

CommandStatus Report::status(std::uint32_t command) const {
  if (!error) return CommandStatus::done;
  return error->command() == command ? CommandStatus::failed : CommandStatus::abandoned;
}

const Report& Future::wait() const& {
  if (!state_->done) state_->connection->wait(*state_, never);
  return state_->report;
}

const Report& Future::get() const& {
  const Report& report = wait();
  if (report.error) throw Error(*report.error);
  return report;
}

bool Future::wait_for(std::chrono::nanoseconds time) const {
  const auto now = Clock::now();
  return state_->done || state_->connection->wait(*state_, time >= never - now ? never : now + time);
}

bool Future::ready() const { return wait_for({}); }
Progress Future::progress() const { return state_->connection->progress(*state_); }
void Future::then(std::function<void(const Report&)> done) const {
  state_->connection->listen(state_, std::move(done));
}
void Future::cancel() const { state_->connection->cancel(*state_); }

}  // namespace clpool
