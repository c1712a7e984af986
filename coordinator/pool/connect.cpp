#include <clpool/pool.hpp>

#include "coordinator/client/dialer.hpp"
#include "coordinator/pool/pool_state.hpp"

namespace clpool {
namespace {

// A session that finds its worker lost ends only once the lanes that it is opening have given up.
constexpr std::chrono::seconds time_to_open_lane{10};
constexpr std::chrono::seconds time_to_open_session{30};

}  // namespace

Session Pool::connect(const Device& device) const {
  state_->peers.membership().refresh();
  const auto key = require_worker(*state_->peers.membership().roster(), device.node).key;
  const auto dial = [state = state_, key, name = device.node](wire::Hello hello) {
    std::vector calls{call_to_worker(state->peers, key, name)};
    const Patience patience{time_to_reach_worker, hello.has_lane() ? time_to_open_lane : time_to_open_session};
    calls.front().hello = std::move(hello);
    auto answer = std::move(state->peers.call(std::move(calls), patience).front());
    if (answer.error) throw answer.error->within(name);
    return client::Greeted{std::move(*answer.stream), std::move(answer.welcome)};
  };
  return client::open_session(dial, device);
}

Session Pool::connect(const Needs& needs) const {
  const auto fitting = devices(needs);
  for (const auto& device : std::span(fitting).first(fitting.size() - 1)) {
    try {
      return connect(device);
    } catch (const Error&) {
      // It has gone or filled up since it answered, and the next will do.
    }
  }
  return connect(fitting.back());
}

}  // namespace clpool
