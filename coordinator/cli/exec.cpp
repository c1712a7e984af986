#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/state/cache_folder.hpp"
#include "common/state/driver_environment.hpp"
#include "common/state/home.hpp"
#include "coordinator/cli/commands.hpp"
#include "coordinator/cli/jobs/words.hpp"
#include "coordinator/cli/trace/traced.hpp"

namespace clpool::cli {
namespace {

constexpr std::uint64_t max_refused_bytes = 64 << 20;
constexpr std::size_t max_refused_files = 4096;

struct ExecRequest {
  bool publish = false;
  std::string on;
  std::string f64;
  std::string trace;
  std::vector<std::string> command;
};

std::filesystem::path opencl_driver() {
  const auto prefix = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  for (const char* folder : {"lib", CLPOOL_LIBRARY_FOLDER}) {
    auto driver = prefix / folder / "libclpool-icd.so";
    if (std::filesystem::exists(driver)) return driver;
  }
  fail(ErrorKind::io, "libclpool-icd.so is missing from {}; install clpool again",
       printable((prefix / CLPOOL_LIBRARY_FOLDER).string()));
}

void become_program(ExecRequest& request) {
  if (request.command.empty()) fail(ErrorKind::usage, "name a program, as in `clpool exec -- clinfo`");
  // The driver saves each refused program there, for the worker's owner to review.
  trim_cache_folder(Home::find().cache / "refused", max_refused_bytes, max_refused_files);
  show_only_driver(opencl_driver());
  ::setenv("CLPOOL_DRIVER", request.publish ? "publish" : "on", 1);
  ::setenv("CLPOOL_ON", request.on.c_str(), 1);
  if (!request.f64.empty())
    ::setenv("CLPOOL_F64", parse_f64(request.f64, "--f64") == F64::emulate ? "emulate" : "native", 1);
  // The program may change its folder before it asks for devices.
  if (const char* home = std::getenv("CLPOOL_HOME"); home != nullptr && *home != '\0')
    ::setenv("CLPOOL_HOME", std::filesystem::absolute(home).c_str(), 1);

  continue_traced(request.trace);
  std::vector<char*> words(request.command.size() + 1);
  for (std::size_t i = 0; i < request.command.size(); ++i) words[i] = request.command[i].data();
  ::execvp(words.front(), words.data());
  fail_errno(fmt::format("cannot run {}", printable(request.command.front())));
}

}  // namespace

void add_exec(Command& root, std::span<char*> program) {
  const auto request = std::make_shared<ExecRequest>();
  auto command = root.add("exec", "Run an OpenCL program on the pool's devices");
  declare_trace(command, request->trace);
  command.flag("--publish", request->publish, "As an author, publish each program that it builds")
      .option("--on", request->on, "NODE[:DEVICE]", "Show only that node's devices; \"local\" is this machine")
      .option("--f64", request->f64, "native|emulate", "emulate gives every device doubles, computed with integers")
      .repeated("program", request->command, "PROGRAM", "The program and its arguments, after --")
      .footer("Example:\n  clpool exec --publish -- python3 script.py")
      .action([request, program] {
        request->command.insert(request->command.end(), program.begin(), program.end());
        become_program(*request);
      });
}

}  // namespace clpool::cli
