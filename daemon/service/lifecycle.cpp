#include "daemon/service/lifecycle.hpp"

#include <spdlog/spdlog.h>
#include <systemd/sd-daemon.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "daemon/sessions/session_host.hpp"

namespace clpool {
namespace {

using namespace std::chrono_literals;

/// A client that holds a session and sends it no work is not waited for any longer.
constexpr auto idle_patience = 5s;
constexpr auto time_to_exit = 30s;

void tell_systemd(const std::string& state) { ::sd_notify(0, state.c_str()); }

std::chrono::microseconds probe_period() {
  std::uint64_t watchdog = 0;
  if (::sd_watchdog_enabled(0, &watchdog) <= 0) return 1h;
  return std::chrono::microseconds(watchdog / 3);
}

void reload(const Lifecycle::Duties& duties) {
  tell_systemd(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", Clock::now().time_since_epoch() / 1us));
  try {
    duties.reload();
  } catch (const std::exception& error) {
    spdlog::error("the reload failed, so the old settings stay: {}", printable(error.what()));
  }
  tell_systemd("READY=1");
}

}  // namespace

Lifecycle::Lifecycle() {
  sigemptyset(&signals_);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals_, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

int Lifecycle::await_signal(std::chrono::microseconds time) const {
  const timespec limit{.tv_sec = time / 1s, .tv_nsec = time % 1s / 1ns};
  return std::max(::sigtimedwait(&signals_, nullptr, &limit), 0);
}

bool Lifecycle::run(const std::string& status, const Duties& duties) {
  spdlog::info("{}", status);
  tell_systemd("READY=1\nSTATUS=" + status);
  const auto period = std::min<std::chrono::microseconds>(probe_period(), duties.done ? 200ms : 1h);
  int signal = 0;
  while (signal != SIGTERM && signal != SIGINT && !(duties.done && duties.done())) {
    if (signal == SIGHUP) reload(duties);
    duties.probe();
    tell_systemd("WATCHDOG=1");
    signal = await_signal(period);
  }
  tell_systemd("STOPPING=1");
  spdlog::info("stopping");
  return signal == SIGTERM;
}

void Lifecycle::drain(SessionHost& sessions, std::chrono::seconds time) {
  const auto start = Clock::now();
  if (sessions.drain(start)) return;
  spdlog::info("draining: jobs have {} s to finish; another signal ends them now", time.count());
  tell_systemd(fmt::format("STATUS=draining\nEXTEND_TIMEOUT_USEC={}", (time + time_to_exit) / 1us));
  for (auto last_busy = start; Clock::now() < std::min(start + time, last_busy + idle_patience);) {
    const int signal = await_signal(10ms);
    if (signal == SIGTERM || signal == SIGINT || sessions.drain(start)) return;
    if (std::ranges::any_of(sessions.sessions(), &SessionSummary::busy)) last_busy = Clock::now();
  }
}

}  // namespace clpool
