#pragma once

// The driver's state is never destroyed, as programs call OpenCL from their exit handlers. A forked child starts with
// fresh state and never touches its parent's, which another thread may have been changing. Only the platform and its
// devices carry over.

namespace clpool::icd {

/// How many forks lie between this process and the one that loaded the driver.
unsigned fork_depth();

/// This process's one T. The first call in each process must hold the driver's lock.
template <class T>
T& per_process() {
  static T* made = nullptr;
  static unsigned made_at_depth = 0;
  if (made == nullptr || made_at_depth != fork_depth()) {
    made = new T();
    made_at_depth = fork_depth();
  }
  return *made;
}

/// In a forked child, says once on stderr why a handle may be unknown there.
void explain_unknown_handle();

}  // namespace clpool::icd
