#pragma once

#include <cstdint>
#include <functional>

namespace clpool {

/// Calls `work` with each number below `count`, on the caller's thread and up to one more for each other core. A thread
/// is started only if there are `per_thread` numbers for it. The first exception ends the work, and is thrown.
void in_parallel(std::uint64_t count, std::uint64_t per_thread, const std::function<void(std::uint64_t)>& work);

}  // namespace clpool
