#pragma once

#include "proto/device.pb.h"

namespace clpool {

/// `device` as a session that emulates doubles sees it, for compiling, validating and describing alike.
wire::Device with_emulated_doubles(wire::Device device);

}  // namespace clpool
