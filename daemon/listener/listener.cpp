#include "daemon/listener/listener.hpp"

#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <future>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include "common/transport/call.hpp"

namespace clpool {
namespace {

using Waiter = asio::posix::stream_descriptor;

constexpr std::chrono::seconds time_to_greet{10};
constexpr std::size_t max_ungreeted = 2048;
constexpr std::chrono::milliseconds pause_without_descriptors{50};

/// Strangers never get more than half of the descriptors.
std::size_t ungreeted_limit() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<std::size_t>(max_ungreeted, descriptors.rlim_cur / 2);
}

/// A connection that has not sent its whole Hello yet.
struct Ungreeted {
  Ungreeted(asio::io_context& io, Fd connection, std::string from)
      : socket(std::move(connection)), host(std::move(from)), watch(io, socket.get()), deadline(io, time_to_greet) {}
  Ungreeted(const Ungreeted&) = delete;
  Ungreeted& operator=(const Ungreeted&) = delete;
  ~Ungreeted() { watch.release(); }

  Fd socket;
  std::optional<TlsStream> stream;  ///< Takes over the socket with the first byte.
  bool secure = false;
  std::string host;
  Waiter watch;
  asio::steady_timer deadline;
};

}  // namespace

class Listener::State {
 public:
  State(TlsContext tls, Fd socket, std::function<void(Arrival)> receive)
      : tls_(std::move(tls)), receive_(std::move(receive)) {
    if (socket) {
      acceptor_.assign(socket.release());
      await_connection();
    }
    thread_ = std::jthread([this] {
      const auto keep_running = asio::make_work_guard(io_);
      io_.run();
    });
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { io_.stop(); }

  void take(Fd connection) {
    asio::post(io_,
               [this, connection = std::move(connection)]() mutable { add(std::move(connection), "this machine"); });
  }

  void await_turn() {
    std::promise<void> turn;
    const auto had = turn.get_future();
    asio::post(io_, [turn = std::move(turn)]() mutable { turn.set_value(); });
    had.wait();
  }

 private:
  void await_connection() {
    acceptor_.async_wait(Waiter::wait_read, [this](std::error_code) { accept(); });
  }

  void accept() {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* from = reinterpret_cast<sockaddr*>(&storage);
    Fd connection(::accept4(acceptor_.native_handle(), from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (connection) {
      add(std::move(connection), Address::of(from).host);
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
      make_room();
      pause_.expires_after(pause_without_descriptors);
      pause_.async_wait([this](std::error_code) { await_connection(); });
      return;
    }
    await_connection();
  }

  void add(Fd connection, const std::string& host) {
    if (ungreeted_.size() >= limit_) make_room();
    const auto id = next_id_++;
    try {
      auto& added = ungreeted_.try_emplace(id, io_, std::move(connection), host).first->second;
      by_host_[host].insert(id);
      added.deadline.async_wait([this, id](std::error_code) { drop(id); });
      await_bytes(id, added);
    } catch (const std::system_error& error) {
      spdlog::warn("cannot take a connection from {}: {}", host, error.what());
      drop(id);
    }
  }

  /// Drops the oldest connection of the host that has the most, so that a flood displaces only itself.
  void make_room() {
    const auto busiest = std::ranges::max_element(
        by_host_, {}, [](const auto& host) { return std::pair(host.second.size(), ~*host.second.begin()); });
    if (busiest != by_host_.end()) drop(*busiest->second.begin());
  }

  void drop(std::uint64_t id) {
    const auto found = ungreeted_.find(id);
    if (found == ungreeted_.end()) return;
    const auto& host = found->second.host;
    by_host_[host].erase(id);
    if (by_host_[host].empty()) by_host_.erase(host);
    ungreeted_.erase(found);
  }

  void await_bytes(std::uint64_t id, Ungreeted& connection) {
    const bool writing = connection.stream && connection.stream->has_unsent();
    connection.watch.async_wait(writing ? Waiter::wait_write : Waiter::wait_read, [this, id](std::error_code) {
      if (const auto found = ungreeted_.find(id); found != ungreeted_.end()) advance(id, found->second);
    });
  }

  void advance(std::uint64_t id, Ungreeted& connection) {
    try {
      auto& stream = connection.stream;
      if (!stream) stream.emplace(tls_, std::move(connection.socket), TlsStream::Role::server);
      connection.secure = connection.secure || stream->try_handshake();
      wire::Hello hello;
      if (!connection.secure || !stream->try_flush() || !stream->try_receive(hello, max_hello_bytes)) {
        return await_bytes(id, connection);
      }
      auto key = stream->peer_key();
      Arrival arrival{std::move(*stream), std::move(key), connection.host, std::move(hello)};
      drop(id);
      receive_(std::move(arrival));
    } catch (const std::exception& error) {
      spdlog::debug("dropped a connection: {}", error.what());
      drop(id);
    }
  }

  const TlsContext tls_;
  const std::function<void(Arrival)> receive_;
  const std::size_t limit_ = ungreeted_limit();
  asio::io_context io_{1};
  Waiter acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::uint64_t next_id_ = 0;
  std::map<std::uint64_t, Ungreeted> ungreeted_;
  std::map<std::string, std::set<std::uint64_t>> by_host_;
  std::jthread thread_;
};

Listener::Listener(TlsContext tls, Fd socket, std::function<void(Arrival)> receive)
    : state_(std::make_unique<State>(std::move(tls), std::move(socket), std::move(receive))) {}
Listener::~Listener() = default;

void Listener::await_turn() { state_->await_turn(); }

void Listener::take(Fd connection) { state_->take(std::move(connection)); }

}  // namespace clpool
