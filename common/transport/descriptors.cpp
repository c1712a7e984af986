#include "common/transport/descriptors.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

/// One byte, with room for a descriptor beside it.
struct DescriptorMessage {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

std::pair<Fd, Fd> socket_pair(int flags) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0, ends.data()) != 0)
    fail_errno("cannot make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd connect_through(int channel) {
  auto [ours, theirs] = socket_pair(SOCK_NONBLOCK);
  const int passed = theirs.get();
  DescriptorMessage message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &passed, sizeof(int));
  if (TEMP_FAILURE_RETRY(::sendmsg(channel, &message.header, MSG_NOSIGNAL)) != 1) {
    fail_errno("cannot connect", ErrorKind::unreachable);
  }
  return std::move(ours);
}

Fd accept_through(int channel) {
  for (;;) {
    DescriptorMessage message;
    if (TEMP_FAILURE_RETRY(::recvmsg(channel, &message.header, MSG_CMSG_CLOEXEC)) != 1) return {};
    // The descriptor is missing if this process has too many open.
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
      return Fd(fd);
    }
  }
}

}  // namespace clpool
