#pragma once

namespace clpool {

/// A CPU's driver keeps a group's private memory on a thread's stack. Call this before any driver starts its threads.
void enlarge_stacks();

}  // namespace clpool
