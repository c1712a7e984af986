#include "coordinator/cli/jobs/interrupt.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "common/base/fail.hpp"

namespace clpool::cli {
namespace {

std::atomic<bool> deferring_interrupts = false;
std::atomic<int> pending_interrupt = 0;

/// Ending by the signal itself tells a shell to stop its loop too.
void die_of(int signal) {
  constexpr std::string_view message = "\nclpool: interrupted\n";
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, message.data(), message.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void on_interrupt(int signal) {
  if (!deferring_interrupts || pending_interrupt.exchange(signal) != 0) die_of(signal);
}

}  // namespace

void end_on_interrupt() {
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_interrupt);
  // A limit on file size then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
}

DeferredInterrupts::DeferredInterrupts() { deferring_interrupts = true; }

DeferredInterrupts::~DeferredInterrupts() {
  deferring_interrupts = false;
  if (interrupted()) die_of(pending_interrupt);
}

bool interrupted() { return pending_interrupt != 0; }

void check_interrupt() {
  if (interrupted()) fail(ErrorKind::cancelled, "interrupted");
}

}  // namespace clpool::cli
