#include "coordinator/client/list_builder.hpp"

#include <algorithm>

namespace clpool::client {
namespace {

/// Small enough that the worker starts on a long list while the rest is on its way.
constexpr std::uint64_t segment_bytes = 384U << 10U;
constexpr std::uint32_t segment_commands = 1024;

bool reads_to_host(const wire::Command& command) {
  return command.has_read() || command.has_read_rect() || command.has_read_image();
}

}  // namespace

void ListBuilder::require_own(std::size_t first_use) const {
  for (std::size_t i = first_use; i < draft_.uses.size(); ++i) {
    if (!connection_->owns(*draft_.uses[i]))
      fail(ErrorKind::bad_handle, "it uses a buffer, kernel, event or recording of another session");
  }
}

Segment& ListBuilder::segment_for(const wire::Request& request, const Extras& extras) {
  const wire::Command& command = request.list().commands(0);
  const std::uint64_t size = request.ByteSizeLong();
  if (size > max_request_bytes / 2) {
    throw at_command(
        {ErrorKind::limit, fmt::format("a command takes at most {} bytes, not {}", max_request_bytes / 2, size)},
        command, draft_.commands);
  }
  const Tally& command_tally = per_thread<Tally>();
  const auto has_room = [&](const Segment& last) {
    return last.commands < segment_commands &&
           last.cost() + size + command_tally.payload_bytes + command_tally.result_bytes <= segment_bytes &&
           !(extras.host && last.must_precede(*extras.host, reads_to_host(command)));
  };
  // A large read may have to wait for an earlier one into the same memory, and should not hold up the uploads before
  // it.
  if (cut_ || command.has_wait() || command_tally.download_chunks > 0 || !has_room(*draft_.segments.back())) {
    Segment& segment = *draft_.segments.emplace_back(std::make_unique<Segment>());
    segment.first_index = draft_.commands;
    segment.request.reserve(256);
  }
  cut_ = command.has_wait() || command.has_signal();
  return *draft_.segments.back();
}

void ListBuilder::append(const wire::Request& request, const Extras& extras) {
  const wire::Command& command = request.list().commands(0);
  if (recording_ != nullptr && recording_->ended) fail(ErrorKind::usage, "the recording has already ended");
  Tally& tally = per_thread<Tally>();
  tally.clear();
  connection_->check(command, draft_.commands, recording_ != nullptr, tally);
  if (recording_ != nullptr) {
    *recording_->record.add_commands() = command;
    recording_->kernels.push_back(extras.kernel);
    ++draft_.commands;
    return;
  }

  Segment& segment = segment_for(request, extras);
  request.AppendToString(&segment.request);
  ++segment.commands;
  ++draft_.commands;
  segment.payload_bytes += tally.payload_bytes;
  segment.result_bytes += tally.result_bytes;
  segment.upload_chunks += tally.upload_chunks;
  segment.download_chunks += tally.download_chunks;
  segment.dispatches += tally.dispatches;
  if (extras.host && extras.host->is_bulk()) segment.bulk_bytes += extras.host->bytes();
  if (extras.host && reads_to_host(command)) {
    segment.reads.push_back(*extras.host);
  } else if (extras.host) {
    segment.writes.emplace_back(*extras.host).buffer = std::static_pointer_cast<BufferState>(draft_.uses.back()).get();
  }
  if (command.has_signal()) segment.event_changes.push_back({command.signal().event(), true});
  if (command.has_reset()) segment.event_changes.push_back({command.reset().event(), false});
  if (command.has_wait()) {
    segment.waits_for = command.wait().event();
    segment.patience = extras.patience;
  }
  for (const KernelId& kernel : tally.kernels) {
    if (draft_.segments.size() > 1 && std::ranges::count(draft_.later_kernels, kernel) == 0)
      draft_.later_kernels.push_back(kernel);
  }
}

Draft ListBuilder::take_for(const Connection& connection) {
  if (recording_ != nullptr)
    fail(ErrorKind::usage, "a recording cannot be submitted before its end; end it, and replay it from another list");
  if (&connection != connection_.get()) fail(ErrorKind::bad_handle, "the list belongs to another session");
  cut_ = true;
  return std::exchange(draft_, {});
}

}  // namespace clpool::client
