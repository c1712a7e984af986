#pragma once

#include <vector>

#include "coordinator/client/handles.hpp"

namespace clpool::client {

/// The value for each of the kernel's parameters, or null. Refuses an argument that fits none, or one that is given
/// twice.
std::vector<const Value*> match_arguments(const Signature& signature, const Arguments& arguments);

/// Converts the value to its parameter's type. A buffer that it names is added to `uses`.
void encode_argument(const Parameter& parameter, const Value& value, wire::Argument& argument, Resources& uses);

void encode_dispatch(const KernelState& kernel, const Grid& grid, const Arguments& arguments,
                     const DispatchOptions& options, wire::Dispatch& dispatch, Resources& uses);

/// The id of a buffer, which is added to `uses`.
std::uint64_t use_buffer(const RawBuffer& buffer, Resources& uses);

/// Checks and places a block. The validator knows a buffer, but neither a part of one nor host memory.
Block block_within(const Layout& layout, const Region& region, std::uint64_t size, std::string_view name);

void set_format(wire::ImageFormat& message, ImageFormat format);

/// For the messages that name one linear range.
void set_range(auto& message, const RawBuffer& buffer, Resources& uses) {
  message.set_buffer(use_buffer(buffer, uses));
  message.set_offset(buffer.offset_bytes());
  message.set_length(buffer.size_bytes());
}

}  // namespace clpool::client
