#include "worker/executor/printed.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>

#include "common/base/fail.hpp"
#include "common/base/fd.hpp"
#include "common/transport/flow.hpp"

namespace clpool {

void capture_printed() {
  // A file that cannot grow, so that an endless kernel cannot fill the memory.
  const Fd file(::memfd_create("clpool-printed", MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), max_printed_bytes) != 0 || ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW) != 0 ||
      ::dup2(file.get(), STDOUT_FILENO) < 0) {
    fail_errno("cannot capture what kernels print");
  }
}

std::string take_printed() {
  std::fflush(stdout);
  std::clearerr(stdout);
  std::string text(static_cast<std::size_t>(std::max<off_t>(::lseek(STDOUT_FILENO, 0, SEEK_CUR), 0)), '\0');
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(::pread(STDOUT_FILENO, text.data(), text.size(), 0), 0)));
  ::lseek(STDOUT_FILENO, 0, SEEK_SET);
  return text;
}

}  // namespace clpool
