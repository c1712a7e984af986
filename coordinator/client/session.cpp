#include <algorithm>

#include "common/base/text.hpp"
#include "coordinator/client/list_builder.hpp"
#include "coordinator/model/from_wire.hpp"
#include "coordinator/model/source_state.hpp"

namespace clpool {
namespace {

Program open_program(client::Connection& connection, const wire::ProgramRef& wanted) {
  const auto state = std::make_shared<client::ProgramState>();
  const auto reply = connection.open_program(*state, wanted);
  Program program{printable(reply.digest()), {}, printable_lines(reply.log())};
  for (const auto& kernel : *state->kernels) {
    const auto index = static_cast<std::uint32_t>(program.kernels.size());
    program.kernels.emplace_back(std::make_shared<client::KernelState>(
        client::KernelState{state, index, from_wire(kernel, reply.digest()), connection.wire_device()}));
  }
  return program;
}

wire::ProgramRef reference_to(const Source& source) {
  wire::ProgramRef wanted;
  wanted.set_digest(source.digest());
  wanted.set_allow_hint(source.state().allow_hint);
  return wanted;
}

Kernel pick_kernel(const Program& program, const std::string& name) {
  if (name.empty() && program.kernels.size() == 1) return program.kernels.front();
  std::string names;
  for (const Kernel& kernel : program.kernels) {
    if (kernel.signature().name == name) return kernel;
    names += (names.empty() ? "" : ", ") + kernel.signature().name;
  }
  if (name.empty())
    fail(ErrorKind::ambiguous, "the source has {} kernels, so name one of them: {}", program.kernels.size(), names);
  fail(ErrorKind::not_allowed, "the source has no kernel \"{}\", only: {}", printable(name), names);
}

void set_event(const client::EventState& event, bool signalled) {
  if (const auto connection = event.connection.lock()) connection->set_event(event.id, signalled);
}

}  // namespace

Session client::open_session(Dialer dial, const Device& device) {
  return Session(std::make_shared<SessionState>(Connection::open(std::move(dial), device)));
}

const Device& Session::device() const { return state_->connection->device(); }
Traffic Session::traffic() const { return state_->connection->traffic(); }
Program Session::program(const Source& source) const { return open_program(*state_->connection, reference_to(source)); }

Program Session::program_by_digest(const std::string& digest) const {
  wire::ProgramRef wanted;
  wanted.set_digest(digest);
  return open_program(*state_->connection, wanted);
}

Kernel Session::kernel(const std::string& name) const {
  wire::ProgramRef wanted;
  wanted.set_kernel(name);
  return pick_kernel(open_program(*state_->connection, wanted), name);
}

Kernel Session::kernel(const Source& source, const std::string& name) const {
  auto wanted = reference_to(source);
  wanted.set_kernel(name);
  return pick_kernel(open_program(*state_->connection, wanted), name);
}

std::uint64_t Session::byte_size(std::uint64_t count, std::uint64_t element_size) {
  std::uint64_t bytes = 0;
  if (__builtin_mul_overflow(count, element_size, &bytes)) {
    fail(ErrorKind::out_of_memory, "{} elements of {} bytes are more than any buffer holds", count, element_size);
  }
  return bytes;
}

RawBuffer Session::raw_buffer(std::uint64_t bytes, const BufferOptions& options) const {
  wire::Create command;
  command.set_size(bytes);
  return create(std::move(command), options);
}

RawBuffer Session::create(wire::Create&& create, const BufferOptions& options) const {
  if (options.immutable) fail(ErrorKind::usage, "an immutable buffer gets its contents as it is made; use `upload`");
  create.set_access(static_cast<std::uint32_t>(options.access) |
                    static_cast<std::uint32_t>(options.host_access) * wire::HOST_READ);
  create.set_usage(static_cast<std::uint32_t>(options.usage));
  create.set_name(options.name);
  RawBuffer buffer;
  buffer.state_ = std::make_shared<client::BufferState>();
  buffer.size_ = create.size();
  state_->connection->create(buffer.state_, std::move(create));
  return buffer;
}

List Session::list() const { return List(std::make_unique<client::ListBuilder>(state_->connection, nullptr)); }
Queue Session::new_queue() const { return {state_, state_->connection->new_queue()}; }

Recording Session::recording() const {
  auto recording = std::make_shared<client::RecordingState>();
  recording->connection = state_->connection;
  return Recording(std::move(recording));
}

Event Session::event() const {
  auto event = std::make_shared<client::EventState>();
  state_->connection->create(*event);
  return Event(std::move(event));
}

void Event::signal() const { set_event(*state_, true); }
void Event::reset() const { set_event(*state_, false); }

Future Queue::submit(List& list) const {
  client::Connection& connection = *state_->connection;
  return Future(connection.submit(id_, list.builder_->take_for(connection)));
}

void Queue::acknowledge() const { state_->connection->submit(id_, {.acknowledge = true}); }

}  // namespace clpool
