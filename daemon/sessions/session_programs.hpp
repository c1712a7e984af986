#pragma once

#include <deque>
#include <future>
#include <optional>
#include <unordered_map>

#include "worker/supervisor/executor.hpp"

namespace clpool {

/// The programs that a session has opened. Compiling and building go on in the background, one program at a time, so
/// that the session's lists and deadlines are not held up.
class SessionPrograms {
 public:
  /// `finished` rings when `take_opened` has something.
  SessionPrograms(ProgramSource& allowlist, const wire::Device& device, Executor& executor, const Doorbell& finished)
      : allowlist_(allowlist), device_(device), executor_(executor), finished_(finished) {}

  void open(const wire::OpenProgram& request);
  bool is_opening() const { return !waiting_.empty(); }
  /// The answer to the oldest request, if it is ready. The validator learns of the program too.
  std::optional<wire::OpenedProgram> take_opened(Validator& validator);
  void forget(std::uint64_t id) { open_.erase(id); }
  std::string name_of(KernelId kernel) const;

  /// Throws `not_allowed` unless the allowlist, as it is now, has all these kernels.
  void require_allowed(std::span<const KernelId> kernels);
  /// Whether the allowlist has changed since the last call.
  bool allowlist_changed();

 private:
  struct Loaded {
    std::shared_ptr<const AllowedProgram> program;
    wire::OpenedProgram reply;
  };
  struct Open {
    std::shared_ptr<const AllowedProgram> program;
    std::vector<std::optional<std::uint64_t>> allowed_in_generation;  ///< By kernel.
  };
  void start_oldest();
  Loaded load(const wire::OpenProgram& request);

  ProgramSource& allowlist_;
  const wire::Device& device_;
  Executor& executor_;
  const Doorbell& finished_;
  std::uint64_t last_id_ = 0;
  std::uint64_t seen_generation_ = allowlist_.generation();
  std::unordered_map<std::uint64_t, Open> open_;
  std::deque<wire::OpenProgram> waiting_;
  std::atomic<bool> loaded_ = false;
  std::future<Loaded> loading_;  ///< Last, as its destructor waits for the thread that uses the rest.
};

}  // namespace clpool
