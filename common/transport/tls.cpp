#include "common/transport/tls.hpp"

#include <fcntl.h>
#include <google/protobuf/message_lite.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

#include "common/base/fail.hpp"
#include "common/base/openssl_use.hpp"
#include "common/transport/frame.hpp"

namespace clpool {
namespace {

template <auto Free>
struct Freer {
  void operator()(auto* object) const {
    const OpensslUse use;
    Free(object);
  }
};
template <class T, auto Free>
using Owned = std::unique_ptr<T, Freer<Free>>;

constexpr std::size_t stranger_block = 4 << 10;
// Large enough to make system calls rare, and small enough to stay in a core's cache.
constexpr std::size_t member_block = 256 << 10;
constexpr long max_certificate_bytes = 4096;
/// RFC 8446, 5.5 allows AES-GCM 2^24.5 records under one key. This is at most 1 GiB, so a change costs next to nothing.
constexpr std::uint64_t records_per_key = 1U << 16U;

std::string openssl_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown error";
}

void require(bool done) {
  if (!done) fail(ErrorKind::internal, "cannot set up TLS: {}", openssl_reason());
}

// TLS carries keys only inside certificates. Nothing else in this one is ever read.
Owned<X509, X509_free> certificate_for(EVP_PKEY* key) {
  Owned<X509, X509_free> certificate(X509_new());
  require(certificate && X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0) != nullptr &&
          X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 0) != nullptr &&
          X509_set_pubkey(certificate.get(), key) == 1 && X509_sign(certificate.get(), key, nullptr) > 0);
  return certificate;
}

/// The socket under OpenSSL. OpenSSL's own socket BIO makes a system call for every record, and raises SIGPIPE.
struct BufferedSocket {
  CloseOnForkFd fd;
  std::vector<char> received = std::vector<char>(stranger_block);
  std::size_t received_begin = 0;
  std::size_t received_end = 0;
  std::string unsent;
  std::size_t unsent_begin = 0;
  int error = 0;
  bool closed = false;

  bool fill() {
    const auto count = ::recv(fd.get(), received.data(), received.size(), MSG_DONTWAIT);
    received_begin = 0;
    received_end = count > 0 ? static_cast<std::size_t>(count) : 0;
    if (count < 0 && errno != EAGAIN && errno != EINTR) error = errno;
    closed = count == 0 || error != 0;
    return count > 0;
  }

  bool has_input() { return received_begin < received_end || fill(); }

  [[noreturn]] void fail_closed() const {
    if (error != 0) fail(ErrorKind::lost, "the connection broke: {}", std::generic_category().message(error));
    fail(ErrorKind::lost, "the other end closed the connection");
  }

  static BufferedSocket& of(BIO* bio) { return *static_cast<BufferedSocket*>(BIO_get_data(bio)); }

  static int read(BIO* bio, char* into, int size) {
    auto& self = of(bio);
    BIO_clear_retry_flags(bio);
    if (!self.has_input()) {
      if (!self.closed) BIO_set_retry_read(bio);
      return -1;
    }
    const auto count = std::min(static_cast<std::size_t>(size), self.received_end - self.received_begin);
    std::memcpy(into, self.received.data() + self.received_begin, count);
    self.received_begin += count;
    return static_cast<int>(count);
  }

  static int write(BIO* bio, const char* bytes, int size) {
    of(bio).unsent.append(bytes, static_cast<std::size_t>(size));
    return size;
  }

  static const BIO_METHOD* method() {
    static const BIO_METHOD* const shared = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "clpool socket");
      BIO_meth_set_read(made, read);
      BIO_meth_set_write(made, write);
      BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long { return command == BIO_CTRL_FLUSH ? 1 : 0; });
      return made;
    }();
    return shared;
  }
};

}  // namespace

struct TlsContext::State {
  Owned<SSL_CTX, SSL_CTX_free> context;
};

TlsContext::TlsContext(std::string_view private_key) : state_(std::make_shared<State>()) {
  const OpensslUse use;
  state_->context.reset(SSL_CTX_new(TLS_method()));
  SSL_CTX* context = state_->context.get();
  const Owned<EVP_PKEY, EVP_PKEY_free> key(EVP_PKEY_new_raw_private_key(
      EVP_PKEY_ED25519, nullptr, reinterpret_cast<const unsigned char*>(private_key.data()), private_key.size()));
  require(context != nullptr && key);
  require(SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
          SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") == 1 &&
          SSL_CTX_set1_groups_list(context, "X25519") == 1 && SSL_CTX_set1_sigalgs_list(context, "ed25519") == 1 &&
          SSL_CTX_use_certificate(context, certificate_for(key.get()).get()) == 1 &&
          SSL_CTX_use_PrivateKey(context, key.get()) == 1 && SSL_CTX_set_num_tickets(context, 0) == 1);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_max_cert_list(context, max_certificate_bytes);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // This skips the chain only. OpenSSL still checks the peer's signature over the handshake against its key.
  SSL_CTX_set_cert_verify_callback(context, [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
}

struct TlsStream::State {
  explicit State(Fd fd) : socket{CloseOnForkFd(std::move(fd))} {}

  BufferedSocket socket;
  Owned<SSL, SSL_free> ssl;
  std::string partial_frame;
  std::uint64_t records_sent = 0;  ///< Under the present key.

  /// Has the next write start with a new key, if its bytes would wear out the old one. Each end changes only its own
  /// sending key and asks for no answer, since a lane's sender never reads. False if OpenSSL refuses.
  bool update_key_if_due(std::size_t bytes) {
    const std::uint64_t records = (bytes + SSL3_RT_MAX_PLAIN_LENGTH - 1) / SSL3_RT_MAX_PLAIN_LENGTH;
    records_sent += records;
    if (records_sent <= records_per_key) return true;
    records_sent = records;
    return SSL_key_update(ssl.get(), SSL_KEY_UPDATE_NOT_REQUESTED) == 1;
  }

  /// Returns if the call that gave `result` only lacks input.
  void check(int result) {
    if (SSL_get_error(ssl.get(), result) == SSL_ERROR_WANT_READ) return;
    const auto reason = openssl_reason();
    if (socket.closed) socket.fail_closed();
    fail(ErrorKind::lost, "TLS failed: {}", reason);
  }
};

TlsStream::TlsStream(const TlsContext& context, Fd socket, Role role)
    : state_(std::make_unique<State>(std::move(socket))) {
  const OpensslUse use;
  const int on = 1;
  ::setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::fcntl(fd(), F_SETFD, FD_CLOEXEC);
  state_->ssl.reset(SSL_new(context.state_->context.get()));
  require(state_->ssl != nullptr);
  BIO* bio = BIO_new(BufferedSocket::method());
  require(bio != nullptr);
  BIO_set_data(bio, &state_->socket);
  BIO_set_init(bio, 1);
  SSL_set_bio(state_->ssl.get(), bio, bio);
  (role == Role::client ? SSL_set_connect_state : SSL_set_accept_state)(state_->ssl.get());
}

TlsStream::TlsStream(TlsStream&&) noexcept = default;
TlsStream& TlsStream::operator=(TlsStream&&) noexcept = default;
TlsStream::~TlsStream() = default;

int TlsStream::fd() const { return state_->socket.fd.get(); }
void TlsStream::shut_down() const { ::shutdown(fd(), SHUT_RDWR); }
bool TlsStream::has_unsent() const { return !state_->socket.unsent.empty(); }
void TlsStream::enlarge_buffers() { state_->socket.received.resize(member_block); }

std::string TlsStream::peer_key() const {
  const OpensslUse use;
  const X509* certificate = SSL_get0_peer_certificate(state_->ssl.get());
  const EVP_PKEY* key = certificate != nullptr ? X509_get0_pubkey(certificate) : nullptr;
  std::string raw(32, '\0');
  std::size_t size = raw.size();
  if (SSL_is_init_finished(state_->ssl.get()) != 1 || key == nullptr || EVP_PKEY_get_id(key) != EVP_PKEY_ED25519 ||
      EVP_PKEY_get_raw_public_key(key, reinterpret_cast<unsigned char*>(raw.data()), &size) != 1) {
    fail(ErrorKind::denied, "the other end has no Ed25519 key");
  }
  return raw;
}

bool TlsStream::try_handshake() {
  const OpensslUse use;
  ERR_clear_error();
  const int result = SSL_do_handshake(state_->ssl.get());
  if (result != 1) state_->check(result);
  return try_flush() && result == 1;
}

std::size_t TlsStream::try_read(std::span<std::byte> into) {
  const OpensslUse use;
  std::size_t done = 0;
  while (done < into.size()) {
    // Asking the socket first keeps a spinning caller out of OpenSSL, and a short read from costing a second call.
    if (SSL_pending(state_->ssl.get()) == 0) {
      auto& socket = state_->socket;
      if (done > 0 && socket.received_begin == socket.received_end) break;
      if (!socket.has_input()) {
        if (socket.closed) socket.fail_closed();
        break;
      }
    }
    std::size_t count = 0;
    const int result = SSL_read_ex(state_->ssl.get(), into.data() + done, into.size() - done, &count);
    if (result != 1) {
      // Bytes that came before a close are still good; the next call reports it.
      if (done > 0 && state_->socket.closed) break;
      state_->check(result);
      break;
    }
    done += count;
  }
  return done;
}

bool TlsStream::try_receive(google::protobuf::MessageLite& message, std::size_t size_limit) {
  auto& frame = state_->partial_frame;
  const auto grow_to = [&](std::size_t size) {
    while (frame.size() < size) {
      // Memory follows the bytes that came, not the size that a stranger claims.
      const std::size_t have = frame.size();
      frame.resize(std::min(size, 2 * have + stranger_block));
      const std::size_t count = try_read(std::as_writable_bytes(std::span(frame)).subspan(have));
      frame.resize(have + count);
      if (count == 0) return false;
    }
    return true;
  };
  FrameHeader header;
  if (!grow_to(sizeof header)) return false;
  std::memcpy(&header, frame.data(), sizeof header);
  if (header.message_size > size_limit || header.payload_size != 0) {
    fail(ErrorKind::protocol, "a message of {} bytes is over the limit of {}",
         std::uint64_t{header.message_size} + header.payload_size, size_limit);
  }
  if (!grow_to(sizeof header + header.message_size)) return false;
  if (!message.ParseFromArray(frame.data() + sizeof header, static_cast<int>(header.message_size))) {
    fail(ErrorKind::protocol, "a malformed {} message", message.GetTypeName());
  }
  frame = {};
  return true;
}

void TlsStream::queue(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  const OpensslUse use;
  std::size_t count = 0;
  if (!state_->update_key_if_due(bytes.size()) ||
      SSL_write_ex(state_->ssl.get(), bytes.data(), bytes.size(), &count) != 1) {
    fail(ErrorKind::lost, "TLS failed: {}", openssl_reason());
  }
}

void TlsStream::queue(const google::protobuf::MessageLite& message) {
  const std::string frame = frame_of(message);
  queue(std::as_bytes(std::span(frame)));
}

bool TlsStream::try_flush() {
  auto& socket = state_->socket;
  while (socket.unsent_begin < socket.unsent.size()) {
    const auto count = ::send(fd(), socket.unsent.data() + socket.unsent_begin,
                              socket.unsent.size() - socket.unsent_begin, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      if (socket.unsent_begin > socket.unsent.size() / 2) socket.unsent.erase(0, std::exchange(socket.unsent_begin, 0));
      return false;
    }
    if (count < 0) fail_errno("the connection broke", ErrorKind::lost);
    socket.unsent_begin += static_cast<std::size_t>(count);
  }
  socket.unsent.clear();
  socket.unsent_begin = 0;
  return true;
}

void TlsStream::wait(Deadline deadline) const {
  if (!wait_for(fd(), has_unsent() ? POLLOUT : POLLIN, deadline))
    fail(ErrorKind::lost, "the other end did not answer in time");
}

void TlsStream::handshake(Deadline deadline) {
  while (!try_handshake()) wait(deadline);
}

void TlsStream::read(std::span<std::byte> into, Deadline deadline) {
  flush(deadline);
  while (!into.empty()) {
    const std::size_t count = try_read(into);
    if (count == 0) wait(deadline);
    into = into.subspan(count);
  }
}

void TlsStream::receive(google::protobuf::MessageLite& message, std::size_t size_limit, Deadline deadline) {
  flush(deadline);
  while (!try_receive(message, size_limit)) wait(deadline);
}

void TlsStream::flush(Deadline deadline) {
  while (!try_flush()) wait(deadline);
}

void TlsStream::write(std::span<const std::byte> bytes, Deadline deadline) {
  do {
    const auto block = bytes.first(std::min(bytes.size(), member_block));
    queue(block);
    flush(deadline);
    bytes = bytes.subspan(block.size());
  } while (!bytes.empty());
}

void TlsStream::send(const google::protobuf::MessageLite& message, Deadline deadline) {
  queue(message);
  flush(deadline);
}

}  // namespace clpool
