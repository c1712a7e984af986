#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/fd.hpp"

struct sockaddr;

namespace clpool {

inline constexpr std::uint16_t default_port = 7461;

/// A TCP address as people write it.
struct Address {
  /// Takes "HOST:PORT", "[IPV6]:PORT", or either without its port, which is then `usual_port`. A port alone stands
  /// for every address of this machine.
  static Address parse(std::string_view text, std::uint16_t usual_port = default_port);
  /// `raw` is IPv4 or IPv6.
  static Address of(const sockaddr* raw);
  /// Where `socket` is bound.
  static Address of_socket(int socket);

  std::string text() const;
  bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }

  /// The numeric addresses that the host's name stands for.
  std::vector<Address> resolve() const;
  /// The addresses at which others may reach a socket that is bound here.
  std::vector<std::string> reachable() const;

  std::string host;
  std::uint16_t port = default_port;
};

/// Whether every one of the addresses leads to this machine only.
bool all_loopback(const std::vector<std::string>& addresses);

/// A non-blocking socket whose connection to a numeric address is under way.
Fd start_connecting(const Address& address);
/// A non-blocking socket that listens. "[::]" takes IPv4 too.
Fd listen_on(const Address& address);

}  // namespace clpool
