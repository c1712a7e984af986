#include "daemon/tickets/dial.hpp"

#include "common/transport/descriptors.hpp"

namespace clpool {
namespace {

std::optional<Call> call_to_worker(const Peers& peers, const std::string& key) {
  const auto roster = peers.membership().roster();
  const auto* member = roster->find(key);
  if (member == nullptr || !member->roles.serves()) return {};
  auto calls = peers.daemons();
  const auto call = std::ranges::find(calls, key, &Call::key);
  return call != calls.end() ? std::optional(std::move(*call)) : std::nullopt;
}

}  // namespace

TlsStream dial_link(const Peers& peers, const LinkEnd& source, std::uint64_t receiver) {
  // A worker that has only just started may be known to the client before the news has come here.
  constexpr std::chrono::milliseconds news_patience{2'000};
  const auto deadline = Clock::now() + news_patience;
  auto call = call_to_worker(peers, source.first);
  for (; !call; call = call_to_worker(peers, source.first)) {
    if (Clock::now() > deadline) fail(ErrorKind::denied, "its node is not a worker of this pool");
    std::this_thread::sleep_for(news_patience / 40);
  }
  call->hello.mutable_link()->set_source(source.second);
  call->hello.mutable_link()->set_receiver(receiver);
  auto answer = std::move(peers.call({*call}, {.to_reach = max_link_silence, .to_answer = max_link_silence}).front());
  if (answer.error) throw Error(*answer.error);
  return std::move(*answer.stream);
}

std::pair<TlsStream, TlsStream> link_within(const TlsContext& tls) {
  auto [near, far] = socket_pair();
  std::pair ends(TlsStream(tls, std::move(near), TlsStream::Role::client),
                 TlsStream(tls, std::move(far), TlsStream::Role::server));
  for (bool done = false; !done;) {
    done = ends.first.try_handshake();
    done = ends.second.try_handshake() && done;
  }
  return ends;
}

}  // namespace clpool
