#include "common/base/waiting.hpp"

#include <sys/eventfd.h>

#include "common/base/fail.hpp"

namespace clpool {

Doorbell::Doorbell() : fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!fd_) fail_errno("cannot make an eventfd");
}

void Doorbell::ring() const { ::eventfd_write(fd_.get(), 1); }

void Doorbell::clear() const {
  eventfd_t count = 0;
  ::eventfd_read(fd_.get(), &count);
}

}  // namespace clpool
