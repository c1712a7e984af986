#include "coordinator/cli/trace/traced.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/trace/collector.hpp"

namespace clpool::cli {
namespace {

std::filesystem::path make_spool_folder() {
  auto name = std::filesystem::absolute(std::filesystem::temp_directory_path() / "clpool-trace-XXXXXX").string();
  if (::mkdtemp(name.data()) == nullptr) fail_errno(fmt::format("cannot make {}", printable(name)));
  return name;
}

sigset_t collector_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) ::sigaddset(&signals, signal);
  return signals;
}

/// Returns the child's status. `step` says whether it found work.
int supervise(pid_t child, const std::function<bool()>& step) {
  const sigset_t signals = collector_signals();
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    const timespec pause{0, step() ? 0 : 100'000'000};
    siginfo_t info{};
    const int signal = ::sigtimedwait(&signals, &info, &pause);
    // A terminal's signal has reached the child too.
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) ::kill(child, signal);
  }
  return status;
}

/// Returns the child's status, but a failure in place of success if there is no trace.
int collect_trace(pid_t child, const std::filesystem::path& folder, const std::string& file, Clock::time_point start) {
  std::optional<TraceCollector> collector;
  const auto attempt = [&](auto work) {
    try {
      return work();
    } catch (const std::exception& error) {
      fmt::print(stderr, "clpool: there will be no trace: {}\n", printable_lines(error.what()));
      collector.reset();
      return false;
    }
  };
  attempt([&] { return collector.emplace(folder, file, start).step(); });
  const int status = supervise(child, [&] { return attempt([&] { return collector && collector->step(); }); });
  attempt([&] { return collector && std::fputs(collector->finish().c_str(), stderr) >= 0; });
  return status == 0 && !collector ? W_EXITCODE(1, 0) : status;
}

[[noreturn]] void end_with_status(int status) {
  if (WIFEXITED(status)) std::exit(WEXITSTATUS(status));
  // Any core dump is the child's.
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::signal(WTERMSIG(status), SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  std::raise(WTERMSIG(status));
  std::exit(128 + WTERMSIG(status));
}

}  // namespace

void declare_trace(Command& command, std::string& file) {
  command.option("--trace", file, "FILE", "Write a trace for Perfetto, and say where the time went");
}

void continue_traced(const std::string& file) {
  if (file.empty()) return;
  TraceFile::require_writable(file);
  const sigset_t signals = collector_signals();
  sigset_t old_mask;
  ::sigprocmask(SIG_BLOCK, &signals, &old_mask);
  // A child whose end is ignored leaves no status.
  const auto old_handler = std::signal(SIGCHLD, SIG_DFL);

  const auto folder = make_spool_folder();
  const auto start = Clock::now();
  const pid_t child = ::fork();
  if (child < 0) {
    ::rmdir(folder.c_str());
    fail_errno("cannot start a process to trace");
  }
  if (child == 0) {
    // Whoever kills the command means to kill the job.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGCHLD, old_handler);
    ::sigprocmask(SIG_SETMASK, &old_mask, nullptr);
    ::setenv(trace::spool_variable, folder.c_str(), 1);
    return;
  }
  // As errors, these leave this process alive to clean up.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  const int status = collect_trace(child, folder, file, start);
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  end_with_status(status);
}

}  // namespace clpool::cli
