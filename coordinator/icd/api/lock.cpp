#include "coordinator/icd/api/lock.hpp"

#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

namespace clpool::icd {
namespace {

using Callbacks = std::vector<std::function<void()>>;

struct DriverLock {
  std::mutex mutex;
  std::condition_variable changed;
  Callbacks due;  ///< Those of the thread that holds the lock.
};

/// A forked child gets a new one, as the thread that held its parent's may be missing there.
DriverLock* own_lock = new DriverLock;
[[maybe_unused]] const int lock_renewal = ::pthread_atfork(nullptr, nullptr, [] { own_lock = new DriverLock; });

DriverLock& driver_lock() { return *own_lock; }

/// False if there were none.
bool run_due_callbacks() {
  auto& lock = driver_lock();
  if (lock.due.empty()) return false;
  while (!lock.due.empty()) {
    const Callbacks callbacks = std::exchange(lock.due, {});
    lock.mutex.unlock();
    for (const auto& callback : callbacks) callback();
    lock.mutex.lock();
  }
  return true;
}

void leave_driver() {
  run_due_callbacks();
  driver_lock().mutex.unlock();
}

}  // namespace

Locked::Locked() { driver_lock().mutex.lock(); }
Locked::~Locked() { leave_driver(); }
Unlocked::Unlocked() { leave_driver(); }
Unlocked::~Unlocked() { driver_lock().mutex.lock(); }

void call_back(std::function<void()> callback) { driver_lock().due.push_back(std::move(callback)); }

void await_change() {
  // The change may come while callbacks run.
  if (run_due_callbacks()) return;
  std::unique_lock lock(driver_lock().mutex, std::adopt_lock);
  driver_lock().changed.wait(lock);
  lock.release();
}

void announce_change() { driver_lock().changed.notify_all(); }

}  // namespace clpool::icd
