#include "coordinator/icd/api/process.hpp"

#include <pthread.h>

#include <cstdio>
#include <utility>

namespace clpool::icd {
namespace {

unsigned forks = 0;
[[maybe_unused]] const int fork_counter = ::pthread_atfork(nullptr, nullptr, [] { ++forks; });

struct Explained {
  bool done = false;
};

}  // namespace

unsigned fork_depth() { return forks; }

void explain_unknown_handle() {
  if (forks == 0 || std::exchange(per_process<Explained>().done, true)) return;
  std::fputs("clpool: OpenCL objects from before a fork belong to the parent; make a new context in the child\n",
             stderr);
}

}  // namespace clpool::icd
