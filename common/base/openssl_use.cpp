#include "common/base/openssl_use.hpp"

#include <openssl/crypto.h>

namespace clpool {
namespace {

/// Threads may still be sending while the program exits, so OpenSSL is never cleaned up.
[[maybe_unused]] const int openssl_started = OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);

/// OpenSSL takes locks to free a thread's state as the thread ends, which is a use too.
struct OpensslThread {
  ~OpensslThread() {
    const ForkDelay delay;
    OPENSSL_thread_stop();
  }
};

}  // namespace

OpensslUse::OpensslUse() { thread_local const OpensslThread this_thread; }

}  // namespace clpool
