#include "worker/executor/cpu_drivers.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>

#include "worker/launch_abi.hpp"

namespace clpool {
namespace {

/// A group's private memory is on the stack of one of the driver's threads.
void enlarge_stacks() {
  // The rest is for the copies that the driver's compiler makes. Only pages that are touched cost memory.
  constexpr std::size_t bytes = 3 * most_stack_bytes;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, bytes);
  ::pthread_setattr_default_np(&attributes);
  ::pthread_attr_destroy(&attributes);

  // Some drivers run kernels on the caller's thread.
  rlimit limit{};
  ::getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = std::clamp<rlim_t>(bytes, limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_STACK, &limit);
}

}  // namespace

void prepare_for_cpu_drivers() {
  enlarge_stacks();
  // The vectoriser of Intel's runtime gives wrong values for plain kernels, and loads for items that are masked off.
  ::setenv("CL_CONFIG_USE_VECTORIZER", "false", 1);
}

}  // namespace clpool
