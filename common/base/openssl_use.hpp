#pragma once

#include "common/base/fork.hpp"

namespace clpool {

/// Held around each call into OpenSSL, so that a forked child finds none of OpenSSL's locks taken.
class OpensslUse {
 public:
  OpensslUse();

 private:
  ForkDelay delay_;
};

}  // namespace clpool
