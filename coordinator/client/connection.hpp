#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "coordinator/client/exchange.hpp"

namespace clpool::client {

/// A list that is ready to be submitted.
struct Draft {
  std::vector<std::unique_ptr<Segment>> segments;
  Resources uses;
  std::vector<KernelId> later_kernels;
  std::uint32_t commands = 0;
  bool timed = false;
  bool acknowledge = false;
};

/// Shares one session among threads. Whoever waits drives the connection itself, so that a small job crosses no thread.
/// The session's own thread does so when nobody else does, and calls the listeners.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  static std::shared_ptr<Connection> open(Dialer dial, const Device& device);
  Connection(Greeted greeted, Dialer dial, const std::string& node);
  void close();

  const Device& device() const { return device_; }
  const std::shared_ptr<const wire::Device>& wire_device() const { return wire_device_; }
  const wire::SessionAddress& address() const { return address_; }
  std::uint64_t cache_limit() const { return cache_limit_; }
  bool owns(const Resource& resource) const { return resource.mailbox == mailbox_; }
  std::uint32_t new_queue() { return ++last_queue_; }
  Traffic traffic();

  void check(const wire::Command& command, std::uint32_t index, bool recorded, Tally& tally);

  // Each gives the resource its id, and has the worker make it.
  void create(const std::shared_ptr<BufferState>& buffer, wire::Create create);
  void create(const std::shared_ptr<RecordingState>& recording);
  void create(EventState& event);
  wire::OpenedProgram open_program(ProgramState& program, const wire::ProgramRef& wanted);
  void set_event(std::uint64_t event, bool signalled);
  /// Whether the worker may have a content with that fingerprint.
  bool look_up(const std::string& fingerprint);
  void cache_writes();
  /// Refuses writes from the host from now on.
  void seal(const BufferState& buffer);

  std::shared_ptr<Submission> submit(std::uint32_t queue, Draft draft);
  bool wait(Submission& submission, Deadline deadline);
  void listen(const std::shared_ptr<Submission>& submission, std::function<void(const Report&)> listener);
  void cancel(Submission& submission);
  Progress progress(const Submission& submission);

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Throws in a forked child, where the session's threads are missing and its socket is closed.
  Lock take_lock();
  /// In a forked child, fails the list if it has not ended, and returns true.
  bool end_if_inherited(Submission& submission) const;

  /// Sends one command on queue 0, where a failure poisons nothing.
  void keep_house(const wire::Command& command, std::shared_ptr<Resource> makes = {});
  void send_farewells();
  void choose_lasting_writes(Segment& segment);
  void wake_driver();
  void send_soon(Deadline now);
  bool pump();
  void note_endings();
  bool wait_until(Lock& lock, const std::function<bool()>& done, Deadline deadline = never);
  /// Until the socket, the bell or one of the exchange's timers calls for a pump.
  void sleep_until_due(Lock& lock, Deadline deadline);
  void drive(Lock& lock, Deadline deadline, bool spin);
  void run_in_background();
  void announce(Lock& lock);

  std::shared_ptr<const wire::Device> wire_device_;
  Device device_;
  wire::SessionAddress address_;
  std::uint64_t cache_limit_;
  bool packs_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::atomic<std::uint32_t> last_queue_ = 1;
  Doorbell driver_bell_;
  ProcessMark mark_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Validator validator_;
  Exchange exchange_;
  std::uint64_t last_id_ = 0;
  bool caches_writes_ = false;
  std::uint64_t lasting_bytes_ = 0;
  bool closing_ = false;
  bool driven_ = false;         ///< A thread is in `drive`.
  bool driver_asleep_ = false;  ///< And has not been rung.
  std::size_t listened_to_ = 0;
  Deadline last_sent_;
  Deadline last_tended_;  ///< By a caller's thread.
  Spinner spinner_;       ///< The driver's alone.
  std::thread background_;
};

/// What a Session and its queues share. The connection closes with it.
class SessionState {
 public:
  explicit SessionState(std::shared_ptr<Connection> opened) : connection(std::move(opened)) {}
  SessionState(const SessionState&) = delete;
  SessionState& operator=(const SessionState&) = delete;
  ~SessionState() { connection->close(); }

  const std::shared_ptr<Connection> connection;
};

}  // namespace clpool::client
