#pragma once

// The driver's one thread. It sends what the program has not flushed, issues held commands and runs event callbacks.
// A blocking call on one device needs nothing from it.

#include <memory>

namespace clpool::icd {

class Stream;

void start_tending(std::shared_ptr<Stream> stream);
/// Needs no lock.
void wake_tender();

}  // namespace clpool::icd
