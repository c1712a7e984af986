#pragma once

// What the public handles point to.

#include <atomic>
#include <clpool/session.hpp>
#include <mutex>

#include "common/base/fork.hpp"
#include "common/base/waiting.hpp"
#include "common/validation/validator.hpp"

namespace clpool::client {

class Connection;

/// Where a session's handles report that they are gone. It has a lock of its own, as a handle can die under the
/// session's.
class Mailbox {
 public:
  void post(wire::Command farewell);
  std::vector<wire::Command> take();
  bool has_mail() const { return has_mail_; }

  /// Wakes the session's own thread if that has no timer running.
  void wake_if_parked();
  std::atomic<bool> parked = false;
  Doorbell doorbell;

 private:
  ProcessMark mark_;
  std::mutex mutex_;
  std::vector<wire::Command> farewells_;
  std::atomic<bool> has_mail_ = false;
};

/// Something on the worker that lives as long as its handles, and the lists that use it.
struct Resource {
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  ~Resource();

  std::uint64_t id = 0;
  std::shared_ptr<Mailbox> mailbox;  ///< Tells which session it belongs to. Null until it exists there.
  wire::Command farewell;
  std::optional<Error> refusal;  ///< Why the worker did not make it. Under the session's lock.
};
using Resources = std::vector<std::shared_ptr<Resource>>;

struct BufferState : Resource {
  std::string name;
  std::uint64_t unfilled = 0;  ///< Its size, less that of the large writes so far. Under the session's lock.
};

struct ProgramState : Resource {
  std::shared_ptr<const KernelTable> kernels;
};

struct KernelState {
  std::shared_ptr<ProgramState> program;
  std::uint32_t index = 0;
  Signature signature;
  std::shared_ptr<const wire::Device> device;

  const wire::Kernel& description() const { return program->kernels->Get(static_cast<int>(index)); }
};

struct EventState : Resource {
  std::weak_ptr<Connection> connection;
};

struct TicketState {
  std::string secret;
  std::uint64_t lifetime_ms = 0;
  wire::SessionAddress source;
  wire::SessionAddress receiver;
  std::atomic<bool> offered = false;
  std::atomic<bool> fetched = false;
};

struct RecordingState : Resource {
  std::shared_ptr<Connection> connection;
  std::optional<List> open;  ///< From `begin` on. It keeps alive what the commands use.
  bool ended = false;

  wire::RecordList record;
  std::vector<std::shared_ptr<const KernelState>> kernels;  ///< By command; null for those that are not dispatches.
};

}  // namespace clpool::client
