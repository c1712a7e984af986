#include <fmt/ranges.h>

#include <clpool/pool.hpp>
#include <memory>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/commands.hpp"
#include "coordinator/cli/owner_client.hpp"
#include "coordinator/cli/source_flags.hpp"
#include "coordinator/model/source_state.hpp"

namespace clpool::cli {
namespace {

struct PublishOptions {
  std::vector<std::string> files;
  SourceFlags source;
  bool withdraw = false;
};

/// A mistake must not replace a version that works.
void require_compiles(const std::vector<Source>& sources) {
  wire::OwnerRequest request;
  for (const auto& source : sources)
    *request.mutable_try_compile()->add_sources()->mutable_source() = source.state().bundle;
  ask_own_node(request);
}

void warn_if_unusable(const Pool& pool, const Source& source) {
  try {
    pool.devices({.kernels = {{"", source}}});
  } catch (const Error& error) {
    fmt::print(stderr, "warning: {}\n", printable_lines(error.what()));
  }
}

void run_publish(const PublishOptions& options) {
  if (options.files.empty())
    fail(ErrorKind::usage, "name the FILE.cl to {}", options.withdraw ? "withdraw" : "publish");
  const auto pool = Pool::open();
  if (options.withdraw) {
    for (const auto& name : options.files)
      fmt::print("withdrew {} from {}\n", printable(name), fmt::join(pool.withdraw(name), ", "));
    return;
  }
  std::vector<Source> sources;
  sources.reserve(options.files.size());
  for (const auto& file : options.files) sources.push_back(Source::from_file(file, options.source.words()));
  require_compiles(sources);
  for (const auto& source : sources) {
    fmt::print("published {}, digest {}, to {}\n", printable(source.state().bundle.name()), source.digest(),
               fmt::join(pool.publish(source), ", "));
    warn_if_unusable(pool, source);
  }
}

}  // namespace

void add_publish(Command& root) {
  const auto options = std::make_shared<PublishOptions>();
  auto command = root.add("publish", "As an author, offer a file's kernels to every worker");
  command.repeated("files", options->files, "FILE.cl", "Each replaces your earlier version of that file");
  options->source.declare(command);
  command.flag("--withdraw", options->withdraw, "Take back the files, named by path, base name or digest")
      .footer("A worker runs them only if its owner has said `clpool allow --from-authors`.")
      .action([options] { run_publish(*options); });
}

}  // namespace clpool::cli
