#include "coordinator/icd/programs/program.hpp"

namespace clpool::icd {
namespace {

constexpr std::size_t programs_kept = 256;

Program open_source(const Session& session, const Source& source) {
  std::string unpublished;
  try {
    if (Platform::the().publishes()) Platform::the().pool().publish(source, session.device());
  } catch (const Error& error) {
    unpublished = std::string("it could not be published: ") + error.what() + '\n';
  }
  try {
    return session.program(source);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_allowed) throw;
  }
  try {
    // Asked for the saved copy, the worker words its refusal with the command that allows that file.
    return session.program(source.save_copy(Pool::cache_folder() / "refused"));
  } catch (const Error& error) {
    throw Error(error.kind(), unpublished + error.what());
  }
}

}  // namespace

Program Build::open(const std::optional<Source>& source) const {
  const std::string wanted = source ? source->digest() : digest;
  Link& link = *stream->link;
  const auto known = std::ranges::find(link.programs, wanted, &Program::digest);
  if (known != link.programs.end()) return *known;
  try {
    Program opened = [&] {
      const Unlocked unlocked;
      return source ? open_source(link.session, *source) : link.session.program_by_digest(wanted);
    }();
    link.programs.push_front(opened);
    link.programs.resize(std::min(link.programs.size(), programs_kept));
    return opened;
  } catch (const Error& error) {
    link.suspect |= error.kind() != ErrorKind::not_allowed && error.kind() != ErrorKind::build_failed;
    throw;
  }
}

void Build::resolve(const std::optional<Source>& source, Reporter& reporter) {
  try {
    program = open(source);
  } catch (const Error& error) {
    const bool refused = error.kind() == ErrorKind::not_allowed;
    fail(refused ? error.within(stream->device.description.node).what() : error.what());
    // Many programs never show the log.
    if (refused) reporter.report_once(source ? source->digest() : digest, log);
    return;
  }
  status = CL_BUILD_SUCCESS;
  type = CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
  digest = program->digest;
  compiled = source;
  log = program->log;
}

bool Build::is_runnable(Reporter& reporter) const {
  try {
    // By its digest first, which spares publishing it at every start.
    open(std::nullopt);
    return true;
  } catch (const Error& error) {
    if (!compiled || error.kind() != ErrorKind::not_allowed) return false;
  }
  Build trial{.stream = stream};
  trial.resolve(compiled, reporter);
  return trial.program.has_value();
}

void Build::keep(const Source& source, cl_program_binary_type kind) {
  digest = source.digest();
  compiled = source;
  status = CL_BUILD_SUCCESS;
  type = kind;
}

void Build::fail(const std::string& reason) {
  status = CL_BUILD_ERROR;
  log = reason + '\n';
}

}  // namespace clpool::icd
