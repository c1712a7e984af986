#pragma once

#include <clpool/catalog.hpp>

#include "proto/allowlist.pb.h"

namespace clpool {

/// Adds what `node` has listed. Its text comes out printable.
void add_listing(Catalog& catalog, const std::string& node, const wire::KernelListing& listing);

}  // namespace clpool
