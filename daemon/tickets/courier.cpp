#include "daemon/tickets/courier.hpp"

#include "common/transport/flow.hpp"

namespace clpool {

Link::Link(TlsStream stream) : stream_(std::move(stream), 2 * parcel_bytes) {}

void Link::add(const google::protobuf::MessageLite& message, std::span<const std::byte> payload) {
  std::ranges::copy(payload, stream_.add(message, payload.size()).data());
}

void Link::tend(Deadline now) {
  if (now - heard_ > max_link_silence)
    fail(ErrorKind::lost, "it has been silent for {} seconds", max_link_silence.count());
  if (now >= next_heartbeat_ && !is_backed_up()) {
    next_heartbeat_ = now + link_heartbeat;
    stream_.add(std::span<const std::byte>());
  }
  if (stream_.gathered() > 0 || stream_.tls().has_unsent()) stream_.flush();
}

bool Link::is_backed_up() { return stream_.gathered() >= parcel_bytes || stream_.tls().has_unsent(); }

pollfd Link::watch() {
  return {stream_.tls().fd(), static_cast<short>(POLLIN | (stream_.tls().has_unsent() ? POLLOUT : 0)), 0};
}

Courier::~Courier() {
  stopping_ = true;
  if (started_) bell_.ring();
}

void Courier::post(std::function<void()> errand) {
  const std::lock_guard lock(mutex_);
  if (!started_) thread_ = std::jthread([this] { run(); });
  started_ = true;
  errands_.push_back(std::move(errand));
  wake();
}

void Courier::post_if_started(std::function<void()> errand) {
  if (started_) post(std::move(errand));
}

void Courier::wake() const {
  if (asleep_.exchange(false)) bell_.ring();
}

bool Courier::advance() {
  std::unique_lock lock(mutex_);
  const auto errands = std::exchange(errands_, {});
  lock.unlock();
  for (const auto& errand : errands) errand();
  return route_.advance(Clock::now()) || !errands.empty();
}

void Courier::run() {
  Spinner spinner;
  std::vector<pollfd> watched;
  while (!stopping_) {
    if (advance() || (route_.has_work() && spinner.spin([this] { return advance(); }))) continue;
    asleep_ = true;
    if (!advance()) {
      watched.assign({{bell_.fd(), POLLIN, 0}});
      const int timeout = route_.watch(watched);
      ::poll(watched.data(), watched.size(), route_.has_work() ? timeout : static_cast<int>(link_heartbeat.count()));
      if (watched.front().revents != 0) bell_.clear();
    }
    asleep_ = false;
  }
}

}  // namespace clpool
