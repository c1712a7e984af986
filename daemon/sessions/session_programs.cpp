#include "daemon/sessions/session_programs.hpp"

#include "common/base/fail.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_waiting_programs = 256;
constexpr std::size_t max_program_request = 64U << 10U;

}  // namespace

void SessionPrograms::open(const wire::OpenProgram& request) {
  // A reused id would put another program under the recordings that were checked against the first.
  if (request.id() <= last_id_)
    fail(ErrorKind::protocol, "a new program's id must be above {}, but is {}", last_id_, request.id());
  if (waiting_.size() == max_waiting_programs || open_.size() + waiting_.size() >= max_session_programs) {
    fail(ErrorKind::limit, "a session holds at most {} programs, and opens at most {} at once", max_session_programs,
         max_waiting_programs);
  }
  if (request.ByteSizeLong() > max_program_request)
    fail(ErrorKind::limit, "a program's name and options take at most {} bytes", max_program_request);
  last_id_ = request.id();
  waiting_.push_back(request);
  if (waiting_.size() == 1) start_oldest();
}

SessionPrograms::Loaded SessionPrograms::load(const wire::OpenProgram& request) {
  Loaded loaded;
  try {
    loaded.program = allowlist_.resolve(request.program(), device_);
    loaded.reply = executor_.load(request.id(), *loaded.program, request.program().kernel());
    loaded.reply.set_digest(loaded.program->digest);
    loaded.reply.set_log(loaded.program->compiled.log());
  } catch (const Error& error) {
    to_wire(error, *loaded.reply.mutable_failure());
  } catch (const std::exception& error) {
    to_wire({ErrorKind::internal, error.what()}, *loaded.reply.mutable_failure());
  }
  return loaded;
}

void SessionPrograms::start_oldest() {
  loading_ = std::async(std::launch::async, [this, &request = waiting_.front()] {
    Loaded loaded = load(request);
    loaded_ = true;
    finished_.ring();
    return loaded;
  });
}

std::optional<wire::OpenedProgram> SessionPrograms::take_opened(Validator& validator) {
  if (!loaded_) return {};
  Loaded loaded = loading_.get();
  loaded_ = false;
  if (!loaded.reply.has_failure()) {
    // The compiler's word, not the executor's, is what commands are checked against.
    const auto& kernels = loaded.program->compiled.kernels();
    validator.add_program(waiting_.front().id(), {loaded.program, &kernels});
    open_[waiting_.front().id()] = {
        loaded.program, std::vector<std::optional<std::uint64_t>>(static_cast<std::size_t>(kernels.size()))};
  }
  waiting_.pop_front();
  if (!waiting_.empty()) start_oldest();
  return std::move(loaded.reply);
}

std::string SessionPrograms::name_of(KernelId kernel) const {
  const auto found = open_.find(kernel.program);
  if (found == open_.end() || kernel.index >= found->second.allowed_in_generation.size()) return "a kernel";
  return found->second.program->compiled.kernels(static_cast<int>(kernel.index)).name();
}

bool SessionPrograms::allowlist_changed() {
  const std::uint64_t generation = allowlist_.generation();
  return std::exchange(seen_generation_, generation) != generation;
}

void SessionPrograms::require_allowed(std::span<const KernelId> kernels) {
  const std::uint64_t generation = allowlist_.generation();
  for (const KernelId& kernel : kernels) {
    const auto found = open_.find(kernel.program);
    if (found == open_.end()) fail(ErrorKind::not_allowed, "program {} was dropped while in use", kernel.program);
    Open& open = found->second;
    if (open.allowed_in_generation[kernel.index] == generation) continue;
    allowlist_.require_allowed(*open.program, open.program->compiled.kernels(static_cast<int>(kernel.index)));
    open.allowed_in_generation[kernel.index] = generation;
  }
}

}  // namespace clpool
