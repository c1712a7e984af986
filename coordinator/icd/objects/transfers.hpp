#pragma once

// What the commands on buffers and those on images share.

#include "coordinator/icd/scheduling/queue.hpp"

namespace clpool::icd {

/// An origin or a size, as OpenCL passes it.
using Triple = const std::size_t*;

/// Throws unless the object's flags let the host read it, or write it.
void require_host_access(const Memory& memory, bool reads, bool writes);

// The host's block has the region's size. Each sets the command's uses, weight and transfer.
void enqueue_download(CommandQueue& queue, Command command, Memory& memory, const ImageRegion& region,
                      const HostBlock& host);
/// `host` is the program's memory, unless the command keeps it.
void enqueue_upload(CommandQueue& queue, Command command, Memory& memory, const ImageRegion& region,
                    const HostBlock& host);

/// Returns where the region appears.
HostBlock enqueue_map(CommandQueue& queue, const Command& command, Memory& memory, const ImageRegion& region,
                      cl_map_flags flags);

}  // namespace clpool::icd
