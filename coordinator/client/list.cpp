#include <algorithm>

#include "coordinator/client/binding.hpp"
#include "coordinator/client/list_builder.hpp"

namespace clpool {
namespace {

using client::block_within;
using client::HostRange;
using client::Resources;
using client::set_range;
using client::use_buffer;
using Extras = client::ListBuilder::Extras;

void set_linear_transfer(auto& command, const RawBuffer& buffer, std::span<const std::byte> host, Resources& uses,
                         Extras& extras) {
  set_range(command, buffer, uses);
  if (host.size() != buffer.size_bytes()) {
    fail(ErrorKind::bad_range,
         "the range of \"{}\" has {} bytes, but the host memory has {}; pass a slice of the larger", buffer.name(),
         buffer.size_bytes(), host.size());
  }
  extras.host = HostRange{const_cast<std::byte*>(host.data()), Block{0, host.size()}};
}

/// Returns the block's offset in the whole buffer.
std::uint64_t set_pitch(wire::Pitch& pitch, const RawBuffer& buffer, const Layout& layout, const Region& region) {
  const Block block = block_within(layout, region, buffer.size_bytes(), buffer.name());
  pitch.set_row(block.row_pitch);
  pitch.set_slice(block.slice_pitch);
  return buffer.offset_bytes() + block.offset;
}

void set_region(wire::Region& message, const Region& region) {
  message.set_row_bytes(region.row_bytes);
  message.set_rows(region.rows);
  message.set_slices(region.slices);
}

void set_block(auto& command, const RawBuffer& buffer, const Layout& layout, const Region& region, Resources& uses) {
  command.set_buffer(use_buffer(buffer, uses));
  command.set_offset(set_pitch(*command.mutable_pitch(), buffer, layout, region));
  set_region(*command.mutable_region(), region);
}

void set_rect_transfer(auto& command, const RawBuffer& buffer, const Layout& layout, std::span<const std::byte> host,
                       const Layout& host_layout, const Region& region, Resources& uses, Extras& extras) {
  set_block(command, buffer, layout, region, uses);
  extras.host =
      HostRange{const_cast<std::byte*>(host.data()), block_within(host_layout, region, host.size(), "host memory")};
}

void set_ticket(auto& command, const RawBuffer& buffer, const Layout& layout, const Region& region,
                const client::TicketState& ticket, Resources& uses) {
  set_block(command, buffer, layout, region, uses);
  command.set_secret(ticket.secret);
  command.set_lifetime_ms(ticket.lifetime_ms);
}

void require_ticket_end(const wire::SessionAddress& end, const client::Connection& connection, bool used) {
  if (end.session() != connection.address().session() || end.worker() != connection.address().worker())
    fail(ErrorKind::bad_handle, "that end of the ticket belongs to another session");
  if (used) fail(ErrorKind::usage, "the ticket has been used; make one for each range and each time");
}

bool same_argument(const wire::Argument& a, const wire::Argument& b) {
  return a.kind() == b.kind() && a.value() == b.value() && a.buffer() == b.buffer() && a.offset() == b.offset() &&
         a.length() == b.length() && !a.has_window() && !b.has_window() && !a.has_format();
}

void add_changes(wire::Replay& replay, const client::RecordingState& recording, const Change& change, Resources& uses) {
  if (change.command >= recording.kernels.size() || !recording.kernels[change.command]) {
    fail(ErrorKind::usage, "command {} of the recording is not a dispatch, so it has no arguments to change",
         change.command);
  }
  const Signature& signature = recording.kernels[change.command]->signature;
  const auto& recorded = recording.record.commands(static_cast<int>(change.command)).dispatch();
  const auto values = client::match_arguments(signature, change.arguments);
  for (std::uint32_t i = 0; i < values.size(); ++i) {
    if (values[i] == nullptr) continue;
    auto& sent = *replay.add_changes();
    sent.set_command(change.command);
    sent.set_parameter(i);
    client::encode_argument(signature.parameters[i], *values[i], *sent.mutable_argument(), uses);
    if (same_argument(sent.argument(), recorded.arguments(static_cast<int>(i)))) replay.mutable_changes()->RemoveLast();
  }
}

}  // namespace

List::List(std::unique_ptr<client::ListBuilder> builder) : builder_(std::move(builder)) {}
List::List(List&&) noexcept = default;
List& List::operator=(List&&) noexcept = default;
List::~List() = default;

std::uint32_t List::size() const { return builder_->draft().commands; }

List& List::timed() {
  builder_->draft().timed = true;
  return *this;
}

List& List::write(const RawBuffer& to, std::span<const std::byte> from) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras& extras) {
    set_linear_transfer(*command.mutable_write(), to, from, uses, extras);
  });
  return *this;
}

List& List::read(const RawBuffer& from, std::span<std::byte> to) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras& extras) {
    set_linear_transfer(*command.mutable_read(), from, to, uses, extras);
  });
  return *this;
}

List& List::update(const RawBuffer& to, std::span<const std::byte> from) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    set_range(*command.mutable_update(), to, uses);
    command.mutable_update()->set_data(from.data(), from.size());
  });
  return *this;
}

List& List::fill(const RawBuffer& to, std::span<const std::byte> pattern) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    set_range(*command.mutable_fill(), to, uses);
    command.mutable_fill()->set_pattern(pattern.data(), pattern.size());
  });
  return *this;
}

List& List::discard(const RawBuffer& range) {
  builder_->add(
      [&](wire::Command& command, Resources& uses, Extras&) { set_range(*command.mutable_discard(), range, uses); });
  return *this;
}

List& List::copy(const RawBuffer& from, const RawBuffer& to) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    auto& copy = *command.mutable_copy();
    copy.set_source_buffer(use_buffer(from, uses));
    copy.set_source_offset(from.offset_bytes());
    copy.set_target_buffer(use_buffer(to, uses));
    copy.set_target_offset(to.offset_bytes());
    copy.set_length(from.size_bytes());
    if (from.size_bytes() != to.size_bytes()) {
      fail(ErrorKind::bad_range, "the range of \"{}\" has {} bytes, but that of \"{}\" has {}", from.name(),
           from.size_bytes(), to.name(), to.size_bytes());
    }
  });
  return *this;
}

List& List::write_rect(const RawBuffer& to, Layout to_layout, std::span<const std::byte> from, Layout from_layout,
                       Region region) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras& extras) {
    set_rect_transfer(*command.mutable_write_rect(), to, to_layout, from, from_layout, region, uses, extras);
  });
  return *this;
}

List& List::read_rect(const RawBuffer& from, Layout from_layout, std::span<std::byte> to, Layout to_layout,
                      Region region) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras& extras) {
    set_rect_transfer(*command.mutable_read_rect(), from, from_layout, to, to_layout, region, uses, extras);
  });
  return *this;
}

List& List::copy_rect(const RawBuffer& from, Layout from_layout, const RawBuffer& to, Layout to_layout, Region region) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    auto& copy = *command.mutable_copy_rect();
    copy.set_source_buffer(use_buffer(from, uses));
    copy.set_source_offset(set_pitch(*copy.mutable_source_pitch(), from, from_layout, region));
    copy.set_target_buffer(use_buffer(to, uses));
    copy.set_target_offset(set_pitch(*copy.mutable_target_pitch(), to, to_layout, region));
    set_region(*copy.mutable_region(), region);
  });
  return *this;
}

List& List::offer(const RawBuffer& from, const Ticket& ticket) {
  return offer_rect(from, {}, {from.size_bytes()}, ticket);
}

List& List::fetch(const Ticket& ticket, const RawBuffer& to) { return fetch_rect(ticket, to, {}, {to.size_bytes()}); }

List& List::offer_rect(const RawBuffer& from, Layout layout, Region region, const Ticket& ticket) {
  client::TicketState& state = *ticket.state();
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    set_ticket(*command.mutable_offer(), from, layout, region, state, uses);
    *command.mutable_offer()->mutable_receiver() = state.receiver;
    require_ticket_end(state.source, builder_->connection(), state.offered);
  });
  state.offered = true;
  return *this;
}

List& List::fetch_rect(const Ticket& ticket, const RawBuffer& to, Layout layout, Region region) {
  client::TicketState& state = *ticket.state();
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    set_ticket(*command.mutable_fetch(), to, layout, region, state, uses);
    *command.mutable_fetch()->mutable_source() = state.source;
    require_ticket_end(state.receiver, builder_->connection(), state.fetched);
  });
  state.fetched = true;
  return *this;
}

List& List::dispatch(const Kernel& kernel, const Grid& grid, const Arguments& arguments,
                     const DispatchOptions& options) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras& extras) {
    client::encode_dispatch(*kernel.state(), grid, arguments, options, *command.mutable_dispatch(), uses);
    extras.kernel = kernel.state();
  });
  return *this;
}

List& List::replay(const Recording& recording, const std::vector<Change>& changes, std::uint64_t times) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    auto& replay = *command.mutable_replay();
    if (!recording.state()->ended) fail(ErrorKind::usage, "a recording cannot be replayed before its end");
    replay.set_recording(uses.emplace_back(recording.state())->id);
    replay.set_times(times);
    for (const Change& change : changes) add_changes(replay, *recording.state(), change, uses);
    std::stable_sort(replay.mutable_changes()->pointer_begin(), replay.mutable_changes()->pointer_end(),
                     [](const auto* a, const auto* b) { return a->command() < b->command(); });
  });
  return *this;
}

List& List::barrier() {
  builder_->add([&](wire::Command& command, Resources&, Extras&) { command.mutable_barrier(); });
  return *this;
}

List& List::signal(const Event& event) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    command.mutable_signal()->set_event(uses.emplace_back(event.state())->id);
  });
  return *this;
}

List& List::reset(const Event& event) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras&) {
    command.mutable_reset()->set_event(uses.emplace_back(event.state())->id);
  });
  return *this;
}

List& List::wait(const Event& event, std::chrono::milliseconds patience) {
  builder_->add([&](wire::Command& command, Resources& uses, Extras& extras) {
    command.mutable_wait()->set_event(uses.emplace_back(event.state())->id);
    extras.patience = patience;
  });
  return *this;
}

List& Recording::begin() {
  if (state_->open || state_->ended)
    fail(ErrorKind::usage, "the recording has already begun; make another for other commands");
  return state_->open.emplace(std::make_unique<client::ListBuilder>(state_->connection, state_.get()));
}

List& Recording::commands() {
  if (!state_->open || state_->ended)
    fail(ErrorKind::usage, "the recording has {}", state_->ended ? "already ended" : "not begun");
  return *state_->open;
}

void Recording::end() {
  commands();
  state_->connection->create(state_);
  state_->ended = true;
}

}  // namespace clpool
