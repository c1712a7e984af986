#pragma once

#include <pthread.h>

#include <utility>

namespace clpool {

/// This thread's own T. Unlike a `thread_local` T it may be used from exit handlers and from other thread-local
/// objects' destructors: it is freed after those, and made again if it is needed once more.
template <class T>
T& per_thread() {
  thread_local T* own = nullptr;
  if (own != nullptr) return *own;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    ::pthread_key_create(&made, [](void*) { delete std::exchange(own, nullptr); });
    return made;
  }();
  own = new T;
  ::pthread_setspecific(key, own);
  return *own;
}

}  // namespace clpool
