#pragma once

// One lock covers all of the driver's objects, their destructors included. Every call holds it, but never while it
// waits for a worker or runs the program's code.

#include <functional>

namespace clpool::icd {

class Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();
};

/// Lets go of the lock for a scope, which must neither touch nor drop the driver's objects.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();
};

/// Runs one of the program's callbacks on this thread, once it has let go of the lock. The function is dropped under
/// the lock, so it may own objects.
void call_back(std::function<void()> callback);

/// Sleeps until another thread has issued or ended a held command, or set a user event.
void await_change();
void announce_change();

}  // namespace clpool::icd
