#pragma once

#include "common/identity/membership.hpp"
#include "common/transport/tls.hpp"
#include "proto/hello.pb.h"

// The two ends of a Sync, after which both nodes hold the records that either had.
namespace clpool {

/// What to do about published kernels, which are large and which only daemons need.
enum class Kernels { ignore, send, send_and_fetch };

wire::Hello sync_hello(Membership& membership, Kernels kernels);
/// The caller's end, once a member has answered `sync_hello` with an inventory.
void exchange_records(Membership& membership, TlsStream& stream, const wire::Inventory& theirs, Kernels kernels);
/// The daemon's end. It completes and sends `welcome`.
void serve_sync(Membership& membership, TlsStream& stream, const wire::Sync& request, wire::Welcome welcome);

}  // namespace clpool
