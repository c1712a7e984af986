#include "common/base/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

namespace clpool {
namespace {

constexpr std::chrono::microseconds between_fork_checks{100};
/// Another library's fork handler may be waiting for a lock that this thread holds, so it gives way only for so long.
constexpr std::chrono::seconds longest_wait_for_fork{1};

unsigned forks_so_far = 0;  ///< Changes only in a new child, which has one thread.
std::atomic<int> forks_waiting = 0;
std::atomic<int> threads_delaying = 0;
thread_local int own_delays = 0;

ForkSafe<std::mutex> close_on_fork_mutex;
std::set<int>* close_on_fork = nullptr;  ///< Never freed, as threads may outlive static destructors.

void before_fork() {
  ++forks_waiting;
  while (threads_delaying > (own_delays > 0 ? 1 : 0)) std::this_thread::sleep_for(between_fork_checks);
}

void after_fork_in_parent() { --forks_waiting; }

void after_fork_in_child() {
  ++forks_so_far;
  forks_waiting = 0;
  threads_delaying = own_delays > 0 ? 1 : 0;
  if (close_on_fork == nullptr) return;
  for (const int fd : *close_on_fork) ::close(fd);
  close_on_fork->clear();
}

[[maybe_unused]] const int fork_handlers = ::pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

}  // namespace

ProcessMark::ProcessMark() : forks_(forks_so_far) {}
bool ProcessMark::is_inherited() const { return forks_ != forks_so_far; }

void ForkDelay::begin() {
  if (own_delays++ > 0) return;
  ++threads_delaying;
  for (Deadline limit = never; forks_waiting > 0 && Clock::now() < limit; ++threads_delaying) {
    --threads_delaying;
    if (limit == never) limit = Clock::now() + longest_wait_for_fork;
    while (forks_waiting > 0 && Clock::now() < limit) std::this_thread::sleep_for(between_fork_checks);
  }
}

void ForkDelay::end() {
  if (--own_delays == 0) --threads_delaying;
}

CloseOnForkFd::CloseOnForkFd(Fd fd) : fd_(fd.get()) {
  const std::lock_guard lock(close_on_fork_mutex);
  if (close_on_fork == nullptr) close_on_fork = new std::set<int>;
  close_on_fork->insert(fd_);
  fd.release();
}

CloseOnForkFd::~CloseOnForkFd() {
  if (mark_.is_inherited()) return;
  const std::lock_guard lock(close_on_fork_mutex);
  close_on_fork->erase(fd_);
  ::close(fd_);
}

}  // namespace clpool
