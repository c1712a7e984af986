#include "common/transport/address.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <memory>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_host_length = 253;
constexpr std::size_t max_reachable = 16;

using AddressInfo = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

AddressInfo look_up(const Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    fail(ErrorKind::unreachable, "cannot look up {}: {}", address.host, ::gai_strerror(error));
  }
  return {found, ::freeaddrinfo};
}

Fd stream_socket(const addrinfo& info) {
  return Fd(::socket(info.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

}  // namespace

Address Address::parse(std::string_view text, std::uint16_t usual_port) {
  // The resolver would read a bare number as an IPv4 address.
  if (!text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos) {
    return parse(":" + std::string(text));
  }
  Address address{.port = usual_port};
  auto host = text;
  bool valid = true;
  const auto colon = text.rfind(':');
  if (colon != std::string_view::npos && (text.find(':') == colon || text.substr(0, colon).ends_with(']'))) {
    host = text.substr(0, colon);
    const char* end = text.data() + text.size();
    const auto read = std::from_chars(text.data() + colon + 1, end, address.port);
    valid = read.ec == std::errc{} && read.ptr == end;
    if (host.empty()) host = "::";
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto in_host = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view(".-_:%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!valid || host.empty() || host.size() > max_host_length || !std::ranges::all_of(host, in_host)) {
    fail(ErrorKind::bad_input,
         "\"{}\" is not an address; write HOST:PORT, such as 192.0.2.7:7461 or [2001:db8::7]:7461", printable(text));
  }
  address.host = host;
  return address;
}

Address Address::of(const sockaddr* raw) {
  const bool v4 = raw->sa_family == AF_INET;
  std::array<char, NI_MAXHOST> host{};
  ::getnameinfo(raw, v4 ? sizeof(sockaddr_in) : sizeof(sockaddr_in6), host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
  // A socket that takes both families shows IPv4 callers in this form.
  const std::string_view text = host.data();
  return {std::string(text.starts_with("::ffff:") && text.find('.') != std::string_view::npos
                          ? text.substr(text.rfind(':') + 1)
                          : text),
          ntohs(v4 ? reinterpret_cast<const sockaddr_in*>(raw)->sin_port
                   : reinterpret_cast<const sockaddr_in6*>(raw)->sin6_port)};
}

Address Address::of_socket(int socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* raw = reinterpret_cast<sockaddr*>(&storage);
  if (::getsockname(socket, raw, &size) != 0) fail_errno("cannot read a socket's address");
  return of(raw);
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

std::vector<Address> Address::resolve() const {
  std::vector<Address> all;
  const auto found = look_up(*this);
  for (const addrinfo* info = found.get(); info != nullptr; info = info->ai_next) {
    all.push_back(of(info->ai_addr));
  }
  return all;
}

std::vector<std::string> Address::reachable() const {
  if (!is_wildcard()) return {text()};
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) fail_errno("cannot list this machine's addresses");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> interfaces(first, ::freeifaddrs);
  std::vector<std::string> all;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING) continue;
    const int family = entry->ifa_addr->sa_family;
    if (family != AF_INET && (family != AF_INET6 || host != "::")) continue;
    const Address found{of(entry->ifa_addr).host, port};
    // A link-local IPv6 address names an interface of this machine, so it means nothing to another.
    if (found.host.find('%') == std::string::npos) all.push_back(found.text());
  }
  // IPv4 sorts first.
  std::ranges::sort(all);
  if (all.empty()) all.push_back(Address{"127.0.0.1", port}.text());
  all.resize(std::min(all.size(), max_reachable));
  return all;
}

bool all_loopback(const std::vector<std::string>& addresses) {
  return std::ranges::all_of(addresses, [](const std::string& address) {
    return address.starts_with("127.") || address.starts_with("[::1]") || address.starts_with("localhost:");
  });
}

Fd start_connecting(const Address& address) {
  const auto info = look_up(address);
  Fd socket = stream_socket(*info);
  if (!socket || (::connect(socket.get(), info->ai_addr, info->ai_addrlen) != 0 && errno != EINPROGRESS)) {
    fail_errno("cannot connect", ErrorKind::unreachable);
  }
  return socket;
}

Fd listen_on(const Address& address) {
  const auto info = look_up(address);
  Fd socket = stream_socket(*info);
  if (!socket && errno == EAFNOSUPPORT && address.host == "::") return listen_on({"0.0.0.0", address.port});
  const int on = 1;
  const int off = 0;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (info->ai_family == AF_INET6) ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  if (::bind(socket.get(), info->ai_addr, info->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    if (errno == EADDRINUSE) {
      fail(ErrorKind::io, "cannot listen on {}: the port is in use; choose another with --listen", address.text());
    }
    fail_errno(fmt::format("cannot listen on {}", address.text()));
  }
  return socket;
}

}  // namespace clpool
