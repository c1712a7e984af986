// Only the shared library has this file. It keeps the library apart from the program that has loaded it.

#include <openssl/crypto.h>

namespace {

/// The system's OpenSSL configuration may load modules that are linked to the program's OpenSSL, not to our copy.
[[maybe_unused]] const int openssl_unconfigured =
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);

}  // namespace

/// The linker sends here each request of the library's to destroy a static object at exit. None is granted, as the
/// program's exit handlers and static destructors may call the library later than that.
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
