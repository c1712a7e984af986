#pragma once

#include "common/transport/framed.hpp"

namespace clpool {

/// The frame that `bytes` start with, if all of it is there. Throws `protocol` as soon as its header is over the limit.
std::optional<FramedStream::Frame> first_frame(std::span<const std::byte> bytes, std::size_t max_frame);

}  // namespace clpool
