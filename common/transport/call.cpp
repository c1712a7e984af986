#include "common/transport/call.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <list>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/transport/frame.hpp"

namespace clpool {
namespace {

using namespace std::chrono_literals;

enum class Stage { connecting, handshaking, greeted };

/// For a node that was off a moment ago. It leaves TCP time for one more try.
constexpr std::chrono::milliseconds time_to_accept_again{1'200};

/// How long one address has a head start on the next.
std::chrono::milliseconds head_start(Stage stage) { return stage == Stage::connecting ? 100ms : 1s; }

/// How long a node is waited for when others have already answered well enough. One that does not even accept is
/// probably off; one that has read the Hello is alive, and may be compiling.
std::chrono::milliseconds grace(Stage stage, bool was_silent) {
  if (stage == Stage::connecting) return was_silent ? 10ms : 250ms;
  if (stage == Stage::handshaking) return was_silent ? 50ms : 1s;
  return 15s;
}

/// One connection to one address.
struct Attempt {
  std::string address;
  Fd socket;
  std::optional<TlsStream> stream;
  Stage stage = Stage::connecting;

  pollfd awaited() const {
    const bool writing = !stream || stream->has_unsent();
    return {.fd = stream ? stream->fd() : socket.get(), .events = static_cast<short>(writing ? POLLOUT : POLLIN)};
  }
};

/// The progress of one call.
class Calling {
 public:
  Calling(const TlsContext& tls, const Connector& connect, const Call& call, Answer& answer)
      : tls_(tls), connect_(connect), call_(call), answer_(answer) {
    answer.key = call.key;
    for (const auto& address : call.addresses) untried_.push_back({address, {}});
  }

  bool done() const { return answer_.stream || answer_.error; }
  const Answer& answer() const { return answer_; }
  std::list<Attempt>& attempts() { return attempts_; }
  Deadline next_try() const { return untried_.empty() ? never : next_try_; }

  Deadline deadline(Deadline start, const Patience& patience, bool hurried) const {
    Stage furthest = Stage::connecting;
    for (const auto& attempt : attempts_) furthest = std::max(furthest, attempt.stage);
    auto limit = furthest == Stage::greeted ? patience.to_answer : patience.to_reach;
    if (furthest == Stage::connecting && call_.was_silent) limit = std::min(limit, time_to_accept_again);
    return start + (hurried ? std::min(limit, grace(furthest, call_.was_silent)) : limit);
  }

  /// Starts the next address if its time has come.
  void try_more() {
    while (!untried_.empty() && (attempts_.empty() || Clock::now() >= next_try_)) {
      const auto next = std::move(untried_.front());
      untried_.pop_front();
      try {
        start(next);
      } catch (const Error& error) {
        note(next.address, error.what());
      }
    }
    if (attempts_.empty()) give_up();
  }

  void time_out() {
    for (const auto& attempt : attempts_) note(attempt.address, "no answer in time");
    answer_.silent = true;
    give_up();
  }

  /// Ends other attempts too, once one has reached the node.
  void advance(Attempt& attempt) {
    try {
      if (attempt.stage == Stage::connecting) finish_connecting(attempt);
      if (attempt.stage == Stage::handshaking && attempt.stream->try_handshake()) greet(attempt);
      if (attempt.stage == Stage::greeted && attempt.stream->try_flush() &&
          attempt.stream->try_receive(answer_.welcome, max_answer_bytes)) {
        accept_welcome(attempt);
      }
    } catch (const Error& error) {
      note(attempt.address, error.what());
      attempts_.remove_if([&](const Attempt& other) { return &other == &attempt; });
    }
  }

 private:
  struct Untried {
    std::string address;
    std::optional<Address> numeric;
  };

  void start(const Untried& next) {
    if (next.numeric) {
      attempts_.push_back({next.address, connect_(*next.numeric)});
      next_try_ = Clock::now() + head_start(Stage::connecting);
      return;
    }
    auto place = untried_.begin();
    for (const auto& numeric : Address::parse(next.address).resolve()) {
      place = untried_.insert(place, {next.address, numeric}) + 1;
    }
  }

  void finish_connecting(Attempt& attempt) {
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(attempt.socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) fail(ErrorKind::unreachable, "{}", std::generic_category().message(error));
    attempt.stream.emplace(tls_, std::move(attempt.socket), TlsStream::Role::client);
    attempt.stage = Stage::handshaking;
    next_try_ = Clock::now() + head_start(Stage::handshaking);
  }

  void greet(Attempt& attempt) {
    if (attempt.stream->peer_key() != call_.key) fail(ErrorKind::unreachable, "a node with another key answers there");
    attempt.stream->queue(call_.hello);
    attempt.stage = Stage::greeted;
    untried_.clear();
    attempts_.remove_if([&](const Attempt& other) { return &other != &attempt; });
  }

  void accept_welcome(Attempt& attempt) {
    answer_.address = attempt.address;
    if (answer_.welcome.version() != protocol_version) {
      answer_.error =
          Error(ErrorKind::version_mismatch,
                fmt::format("it speaks protocol version {}, and this node version {}; upgrade the older one",
                            answer_.welcome.version(), protocol_version));
    } else if (answer_.welcome.has_refusal()) {
      answer_.error = from_wire(answer_.welcome.refusal());
    } else {
      answer_.stream = std::move(attempt.stream);
    }
    attempts_.clear();
  }

  void note(const std::string& address, std::string_view problem) {
    problems_ += fmt::format("{}{}: {}", problems_.empty() ? "" : "; ", printable(address), problem);
  }

  void give_up() {
    attempts_.clear();
    answer_.error = Error(ErrorKind::unreachable, problems_.empty() ? "it has not run clpoold yet"
                                                                    : fmt::format("cannot be reached ({})", problems_));
  }

  const TlsContext& tls_;
  const Connector& connect_;
  const Call& call_;
  Answer& answer_;
  std::deque<Untried> untried_;
  std::list<Attempt> attempts_;
  Deadline next_try_{};
  std::string problems_;
};

/// Waits until a socket is ready or `wake`, and advances at most one attempt of each call. False if none was ready.
bool advance_ready(std::list<Calling>& callings, Deadline wake) {
  std::vector<pollfd> sockets;
  std::vector<std::pair<Calling*, Attempt*>> owners;
  for (auto& calling : callings) {
    for (auto& attempt : calling.attempts()) {
      sockets.push_back(attempt.awaited());
      owners.emplace_back(&calling, &attempt);
    }
  }
  if (::poll(sockets.data(), sockets.size(), poll_timeout(wake)) == 0) return false;
  const Calling* last = nullptr;
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    const auto [calling, attempt] = owners[i];
    if (sockets[i].revents != 0 && std::exchange(last, calling) != calling) calling->advance(*attempt);
  }
  return true;
}

}  // namespace

std::vector<Answer> call_nodes(const TlsContext& tls, std::span<const Call> calls, const Patience& patience,
                               const Connector& connect) {
  std::vector<Answer> answers(calls.size());
  std::list<Calling> callings;
  for (std::size_t i = 0; i < calls.size(); ++i) callings.emplace_back(tls, connect, calls[i], answers[i]);
  const auto start = Clock::now();
  bool hurried = false;
  // Nodes time out only when nothing is left to read, so that this thread's own delays do not count against them.
  for (bool quiet = false;;) {
    Deadline wake = never;
    for (auto& calling : callings) {
      if (calling.done() && !hurried && patience.enough) hurried = patience.enough(calling.answer());
    }
    for (auto& calling : callings) {
      if (!calling.done()) calling.try_more();
      if (calling.done()) continue;
      const auto deadline = calling.deadline(start, patience, hurried);
      if (Clock::now() >= (quiet ? deadline : deadline + 1s)) {
        calling.time_out();
      } else {
        wake = std::min({wake, deadline, calling.next_try()});
      }
    }
    callings.remove_if([](const Calling& calling) { return calling.done(); });
    if (callings.empty()) return answers;
    quiet = !advance_ready(callings, wake);
  }
}

}  // namespace clpool
