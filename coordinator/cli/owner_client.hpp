#pragma once

#include "proto/owner.pb.h"

namespace clpool::cli {

/// Has this node's daemon carry out the request, or a short-lived clpoold if none runs. Prints the reply's notes, and
/// throws its refusal.
wire::OwnerReply ask_own_node(wire::OwnerRequest request);

}  // namespace clpool::cli
