#include "common/transport/link_gauge.hpp"

#include <sys/socket.h>

#include "common/transport/address.hpp"

namespace clpool {
namespace {

constexpr std::uint64_t gauge_window_bytes = 256U << 10U;
constexpr std::uint64_t learning_bytes = 8U << 20U;
// Of each period's bytes on the wire, one stretch goes plain.
constexpr std::uint64_t recheck_period = 64U << 20U;
constexpr std::uint64_t recheck_start = 16U << 20U;
constexpr std::uint64_t recheck_bytes = 2U << 20U;

}  // namespace

LinkGauge::LinkGauge(Options options, const Doorbell& news) : options_(options), news_(news) {}

void LinkGauge::measure(std::uint64_t bytes, Deadline from, Deadline to) {
  if (!options_.packs) return;
  const std::lock_guard lock(mutex_);
  if (window_.bytes == 0) window_.first = window_.last = from;
  if (from < window_.first) window_.time += std::exchange(window_.first, from) - from;
  if (to > window_.last) window_.time += to - std::max(from, std::exchange(window_.last, to));
  window_.bytes += bytes;
  if (window_.bytes < gauge_window_bytes) return;
  const Window full = std::exchange(window_, {});
  judge(static_cast<double>(full.bytes) / std::chrono::duration<double>(full.time).count());
}

void LinkGauge::judge(double bytes_per_second) {
  // A core packs about 500 MB/s. So 1 Gbit/s is slow, and 2.5 Gbit/s is if there are cores to spare.
  const bool slow = bytes_per_second < (options_.lanes >= 4 && !options_.same_host ? 350e6 : 180e6);
  // A thread that waits for a core makes a fast link look slow for a while, and a shaper's burst does the opposite.
  const unsigned needed_for_slow = measured_ == Verdict::fast || options_.same_host ? 8 : 2;
  constexpr unsigned needed_for_fast = 3;
  like_windows_ = std::exchange(last_was_slow_, slow) == slow ? like_windows_ + 1 : 1;
  if (like_windows_ < (slow ? needed_for_slow : needed_for_fast)) return;
  const Verdict found = slow ? Verdict::slow : Verdict::fast;
  if (measured_.exchange(found) == found) return;
  has_news_ = true;
  news_.ring();
}

std::optional<bool> LinkGauge::take_news() {
  if (!has_news_ || !has_news_.exchange(false)) return {};
  return measured_ == Verdict::slow;
}

bool LinkGauge::is_learning() const {
  return options_.packs && verdict() == Verdict::unknown && sent_ < learning_bytes;
}

bool LinkGauge::should_pack() const {
  return options_.packs && is_slow() && sent_ % recheck_period - recheck_start >= recheck_bytes;
}

bool leads_to_same_host(int socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* peer = reinterpret_cast<sockaddr*>(&storage);
  if (::getpeername(socket, peer, &size) != 0 || peer->sa_family == AF_UNIX) return true;
  const Address other = Address::of(peer);
  return all_loopback({other.text()}) || other.host == Address::of_socket(socket).host;
}

void ArrivalTimer::note_read(std::size_t bytes) {
  bytes_ += bytes;
  if (bytes > 0 || (dry_since_ && bytes_ == 0)) return;
  const auto now = Clock::now();
  if (dry_since_) gauge_.measure(bytes_, *dry_since_, now);
  dry_since_ = now;
  bytes_ = 0;
}

}  // namespace clpool
