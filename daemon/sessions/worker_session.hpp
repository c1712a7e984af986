#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "common/transport/framed.hpp"
#include "common/transport/scratch.hpp"
#include "daemon/sessions/memory_share.hpp"
#include "daemon/sessions/poison.hpp"
#include "daemon/sessions/session_data.hpp"
#include "daemon/sessions/session_programs.hpp"

namespace clpool {

/// What the other threads of the daemon share with a session.
class SessionStatus {
 public:
  std::atomic<std::uint64_t> memory = 0;
  std::atomic<bool> busy = false;
  std::atomic<bool> in_long_dispatch = false;
  Doorbell doorbell;
  /// Whether another session on the same device is `in_long_dispatch`.
  std::function<bool()> device_is_taken;
  /// Called on the session's thread for each list that was "refused" or "failed".
  std::function<void(std::string_view event, const Error&)> on_error;

  void ask_to_end(const Error& reason);
  void throw_if_asked_to_end();

 private:
  std::mutex mutex_;
  std::optional<Error> reason_;
};

/// The worker's end of a session. One thread takes each list from TLS through the validator to the executor, and its
/// outcome back.
class WorkerSession {
 public:
  WorkerSession(FramedStream& stream, LinkGauge& gauge, const wire::Device& device, Executor& executor,
                ProgramSource& allowlist, MemoryShare share, SessionStatus& status, SessionData& data);
  WorkerSession(const WorkerSession&) = delete;
  WorkerSession& operator=(const WorkerSession&) = delete;
  ~WorkerSession();

  /// Serves until the session ends, and says why it did.
  wire::Closing run();

 private:
  /// A list that has no outcome yet.
  struct Pending {
    std::uint32_t queue = 0;
    std::uint64_t cost = 0;
    std::vector<Touch> touched;
    std::vector<KernelId> kernels;
    std::optional<Error> refusal;
    std::optional<Error> disallowed;  ///< Since it was admitted.

    std::size_t uses() const { return touched.size() + kernels.size(); }
  };
  struct Cancellation {
    std::uint64_t list = 0;
    Deadline patience;
  };

  void take_requests();
  void take_list(const wire::CommandList& list, const FramedStream::Frame& frame);
  void admit(const wire::CommandList& list, const FramedStream::Frame& frame);
  void settle_memory();
  void look_up(const std::string& fingerprint);
  void list_cached_chunks();
  void cancel(std::uint64_t list);
  void stop_disallowed();
  void settle_failure(const Pending& pending, wire::Outcome& outcome);
  void send_outcomes();
  void send_opened_program();
  void send_link_speed();
  void keep_watch();
  void end_if_stuck_or_late();
  void wait();
  [[noreturn]] void blame(std::uint64_t list, const Error& error);
  bool owes_answer() const { return !pending_.empty() || programs_.is_opening() || stream_.has_partial_frame(); }

  FramedStream& stream_;
  LinkGauge& gauge_;
  const wire::Device& device_;
  Executor& executor_;
  MemoryShare share_;
  SessionStatus& status_;
  SessionData& data_;
  Validator validator_;
  SessionPrograms programs_;
  Poison poison_;
  MessageScratch scratch_;
  Tally tally_;

  std::deque<Pending> pending_;
  std::uint64_t oldest_pending_ = 0;
  std::uint64_t window_used_ = 0;
  std::size_t pending_uses_ = 0;
  std::size_t unsent_printed_ = 0;  ///< Since the client last took all its replies.
  std::vector<Cancellation> cancellations_;
  std::optional<std::uint64_t> blamed_;
  bool listed_chunks_ = false;
  Deadline next_watch_;
  Deadline next_heartbeat_;
  Spinner client_spinner_;
  Spinner executor_spinner_;
};

}  // namespace clpool
