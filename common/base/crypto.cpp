#include "common/base/crypto.hpp"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include "common/base/fail.hpp"

namespace clpool {

std::string sha256(std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  if (SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
             reinterpret_cast<unsigned char*>(hash.data())) == nullptr) {
    fail(ErrorKind::internal, "OpenSSL cannot compute SHA-256");
  }
  return hash;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) != 1) {
    fail(ErrorKind::internal, "OpenSSL has no random bytes");
  }
  return bytes;
}

}  // namespace clpool
