#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "common/base/waiting.hpp"

namespace clpool {

/// Decides, at one end of a session, whether the link is slow enough for packing to pay. Only a receiver can tell a
/// slow link from a busy device, so each end measures what arrives and tells the other. Any thread may call it.
class LinkGauge {
 public:
  struct Options {
    bool packs = false;       ///< Both ends can. If not, the link never counts as slow.
    std::uint32_t lanes = 1;  ///< How many threads can pack at once.
    bool same_host = false;   ///< The ends compete for cores, which can look like a slow link for a while.
  };
  /// `news` rings when `take_news` has something.
  LinkGauge(Options options, const Doorbell& news);

  /// One connection delivered so many bytes between two moments at which it had run dry.
  void measure(std::uint64_t bytes, Deadline from, Deadline to);
  /// A changed verdict on whether the link is slow, for the other end to `hear`.
  std::optional<bool> take_news();
  void hear(bool slow) { heard_ = slow ? Verdict::slow : Verdict::fast; }

  bool is_slow() const { return verdict() == Verdict::slow; }
  /// In a session's first megabytes, until there is a verdict.
  bool is_learning() const;
  /// On a slow link, or one between two machines that may yet turn out to be slow.
  bool should_remember() const { return is_slow() || (!options_.same_host && is_learning()); }
  /// On a slow link, except for a short stretch now and then: only plain bytes show that it has become faster.
  bool should_pack() const;
  /// Counts bytes as they travelled.
  void count_sent(std::uint64_t bytes) { sent_.fetch_add(bytes, std::memory_order_relaxed); }

 private:
  enum class Verdict { unknown, slow, fast };
  /// The sum of measurements, in which time that several connections share counts once.
  struct Window {
    std::uint64_t bytes = 0;
    Clock::duration time{};
    Deadline first;
    Deadline last;
  };
  /// Until the other end has measured this direction, it is taken to be like the opposite one.
  Verdict verdict() const { return heard_ != Verdict::unknown ? heard_.load() : measured_.load(); }
  void judge(double bytes_per_second);

  const Options options_;
  const Doorbell& news_;
  std::atomic<Verdict> measured_ = Verdict::unknown;
  std::atomic<Verdict> heard_ = Verdict::unknown;
  std::atomic<bool> has_news_ = false;
  std::atomic<std::uint64_t> sent_ = 0;

  std::mutex mutex_;
  Window window_;
  bool last_was_slow_ = false;
  unsigned like_windows_ = 0;  ///< How many in a row were like the last.
};

/// Whether a connected socket leads back to this machine.
bool leads_to_same_host(int socket);

/// Times one connection for a gauge while plain bytes are owed. Between two moments at which the socket was empty, the
/// bytes that were read are those that the link delivered, however late the reader was.
class ArrivalTimer {
 public:
  explicit ArrivalTimer(LinkGauge& gauge) : gauge_(gauge) {}

  /// After each attempt to read, with its count.
  void note_read(std::size_t bytes);
  /// From here on the sender may pause.
  void stop() { dry_since_.reset(); }

 private:
  LinkGauge& gauge_;
  std::optional<Deadline> dry_since_;
  std::uint64_t bytes_ = 0;
};

}  // namespace clpool
