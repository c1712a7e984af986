#include "common/transport/tls.hpp"

#include <sys/socket.h>

#include <array>

#include "common/base/crypto.hpp"
#include "common/transport/descriptors.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

/// Passes one direction's bytes on, and reads the TLS record headers among them.
struct Tap {
  int from;
  int to;
  std::string unread;
  std::vector<std::size_t> record_sizes;

  void relay() {
    std::array<char, 4096> bytes{};
    for (ssize_t count = 0; (count = ::recv(from, bytes.data(), bytes.size(), MSG_DONTWAIT)) > 0;) {
      REQUIRE(::send(to, bytes.data(), count, 0) == count);
      unread.append(bytes.data(), count);
    }
    std::size_t at = 0;
    for (constexpr std::size_t header = 5; at + header <= unread.size(); at += header + record_sizes.back())
      record_sizes.push_back(static_cast<std::uint8_t>(unread[at + 3]) * 256U +
                             static_cast<std::uint8_t>(unread[at + 4]));
    REQUIRE(at == unread.size());
    unread.clear();
  }
};

}  // namespace

TEST_CASE("each end changes its TLS key every 65,536 records, and needs no answer for that") {
  auto [client_end, client_tap] = socket_pair(0);
  auto [server_end, server_tap] = socket_pair(0);
  TlsStream client(TlsContext(random_bytes(32)), std::move(client_end), TlsStream::Role::client);
  TlsStream server(TlsContext(random_bytes(32)), std::move(server_end), TlsStream::Role::server);
  Tap up{client_tap.get(), server_tap.get()};
  Tap down{server_tap.get(), client_tap.get()};
  for (int turn = 0; turn < 2; ++turn) {
    client.try_handshake();
    up.relay();
    server.try_handshake();
    down.relay();
  }
  REQUIRE((client.try_handshake() && server.try_handshake()));

  const auto send_one_way = [](TlsStream& sender, Tap& there, TlsStream& receiver, Tap& back) {
    // The sender is in the middle of a record from the other end all the while.
    std::array<std::byte, 2> half_read{std::byte{1}, std::byte{2}};
    receiver.write(half_read, never);
    back.relay();
    sender.read(std::span(half_read).first(1), never);
    there.record_sizes.clear();
    back.record_sizes.clear();

    std::array<std::byte, 1000> sent{};
    std::array<std::byte, 1000> received{};
    for (std::size_t round = 0; round < 140; ++round) {
      for (std::size_t i = 0; i < sent.size(); ++i) {
        sent[i] = static_cast<std::byte>(round + i);
        sender.queue(std::span(sent).subspan(i, 1));
      }
      sender.flush(never);
      there.relay();
      receiver.read(received, never);
      REQUIRE(received == sent);
    }
    // A record adds its content's type and a tag of 16 bytes, and a KeyUpdate message has 5 bytes.
    std::vector<std::size_t> updates;
    for (std::size_t i = 0; i < there.record_sizes.size(); ++i) {
      if (there.record_sizes[i] == 5 + 17) updates.push_back(i);
    }
    REQUIRE(updates.size() == 2);
    CHECK(updates[0] <= 65'536);
    CHECK(updates[1] - updates[0] == 65'536 + 1);
    back.relay();
    CHECK(back.record_sizes.empty());
    sender.read(std::span(half_read).first(1), never);
    CHECK(half_read[0] == std::byte{2});
  };
  send_one_way(client, up, server, down);
  send_one_way(server, down, client, up);
}

}  // namespace clpool
