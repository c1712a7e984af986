#include <algorithm>
#include <cctype>
#include <memory>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/commands.hpp"
#include "coordinator/cli/owner_client.hpp"
#include "coordinator/cli/source_flags.hpp"
#include "coordinator/model/catalog.hpp"
#include "coordinator/model/source_state.hpp"

namespace clpool::cli {
namespace {

struct AllowOptions {
  std::vector<std::string> words;
  SourceFlags source;
  std::vector<std::string> unchecked;
  std::vector<std::string> access;
  std::vector<std::string> partitions;
  std::vector<std::string> reductions;
  bool builtin = false;
  bool from_authors = false;
};

bool is_kernel_name(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// With --unchecked, a word that is no file is KERNEL or FILE:KERNEL. Gives the file in it, if any.
std::string take_unchecked_kernel(const std::string& word, const AllowOptions& options, wire::Allow& allow) {
  const auto colon = word.rfind(':');
  const auto kernel = colon == std::string::npos ? word : word.substr(colon + 1);
  if (std::error_code absent; std::filesystem::is_regular_file(word, absent) || !is_kernel_name(kernel)) return word;
  if (options.unchecked.empty()) {
    if (colon == std::string::npos) return word;
    fail(ErrorKind::usage, "allow takes a whole file, such as {}; `clpool disallow KERNEL` then takes a kernel out",
         printable(word.substr(0, colon)));
  }
  allow.add_unchecked(kernel);
  return colon == std::string::npos ? "" : word.substr(0, colon);
}

void add_file(wire::Allow& allow, const Source& source) {
  auto& entry = *allow.add_sources();
  *entry.mutable_source() = source.state().bundle;
  entry.set_origin(source.state().path.string());
  for (const auto& folder : source.state().include_folders) entry.add_include_folders(folder.string());
}

wire::OwnerRequest allow_request(const AllowOptions& options) {
  wire::OwnerRequest request;
  auto& allow = *request.mutable_allow();
  allow.set_builtin(options.builtin);
  allow.set_from_authors(options.from_authors);
  for (const auto& declaration : options.access) allow.add_access(declaration);
  for (const auto& declaration : options.partitions) allow.add_partitions(declaration);
  for (const auto& declaration : options.reductions) allow.add_reductions(declaration);
  for (const auto& kernel : options.unchecked) {
    if (kernel != "true") allow.add_unchecked(kernel);
  }
  for (const auto& word : options.words) {
    const auto file = take_unchecked_kernel(word, options, allow);
    if (!file.empty()) add_file(allow, Source::from_file(file, options.source.words()));
  }
  allow.set_only_kernel_unchecked(!options.unchecked.empty() && allow.unchecked().empty());
  if (allow.sources().empty()) {
    if (!options.builtin && !options.from_authors)
      fail(ErrorKind::usage, "say what to allow: FILE.cl, --builtin or --from-authors");
    if (!options.source.words().empty() || !options.unchecked.empty())
      fail(ErrorKind::usage, "-D, -I, --option and --unchecked need a FILE.cl to apply to");
  } else if (options.builtin && allow.only_kernel_unchecked()) {
    fail(ErrorKind::usage, "name the kernel to leave without bounds checks, as in --unchecked KERNEL");
  }
  return request;
}

std::vector<AllowedKernel> kernels_changed_by(const wire::OwnerRequest& request) {
  Catalog changed;
  add_listing(changed, "", ask_own_node(request).kernels());
  return changed.kernels;
}

void run_allow(const AllowOptions& options) {
  const auto request = allow_request(options);
  const auto node = own_node_label();
  for (const auto& kernel : kernels_changed_by(request)) {
    fmt::print("{} allows {}{}\n  {}, digest {}\n", node, to_string(kernel.signature),
               kernel.signature.unchecked ? " [unchecked]" : "", kernel.file, kernel.signature.digest);
    for (const auto& problem : kernel.problems) fmt::print(stderr, "warning: {}\n", problem);
    if (kernel.signature.unchecked) {
      fmt::print(stderr, "warning: without bounds checks, whoever runs {} can reach other memory on the device\n",
                 kernel.signature.name);
    }
  }
  if (options.from_authors) fmt::print("{} allows the kernels that the pool's authors publish\n", node);
  note_missing_sudo();
}

struct DisallowOptions {
  std::vector<std::string> names;
  bool builtin = false;
  bool from_authors = false;
};

void run_disallow(const DisallowOptions& options) {
  if (options.names.empty() && !options.builtin && !options.from_authors)
    fail(ErrorKind::usage, "say what to disallow: a kernel, a file, a digest, --builtin or --from-authors");
  wire::OwnerRequest request;
  auto& disallow = *request.mutable_disallow();
  disallow.set_builtin(options.builtin);
  disallow.set_from_authors(options.from_authors);
  for (const auto& name : options.names) {
    auto& target = *disallow.add_targets();
    target.set_name(name);
    target.set_path(settled_path(name).string());
  }
  const auto node = own_node_label();
  for (const auto& kernel : kernels_changed_by(request)) {
    fmt::print("{} no longer allows {} of {}, digest {}\n", node,
               kernel.signature.name.empty() ? "any kernel" : kernel.signature.name, kernel.file,
               kernel.signature.digest);
  }
  if (options.from_authors) fmt::print("{} no longer allows the kernels that authors publish\n", node);
  note_missing_sudo();
}

}  // namespace

void add_allow(Command& root) {
  const auto options = std::make_shared<AllowOptions>();
  auto command = root.add("allow", "Let the pool run a file's kernels on this node");
  command.repeated("files", options->words, "FILE.cl", "Every kernel in each is allowed, as the file is now");
  options->source.declare(command);
  command.flag("--builtin", options->builtin, "Allow the shipped kernels")
      .flag("--from-authors", options->from_authors, "Allow whatever the pool's authors publish")
      .flag("--unchecked", options->unchecked,
            "With a kernel's name after it: run that kernel without bounds checks. Its users can then read and "
            "change other memory on the device")
      .repeated("--access", options->access, "[KERNEL.]NAME=read|write|readwrite",
                "Refuse the file if its code uses the buffer otherwise")
      .repeated("--partition", options->partitions, "[KERNEL.]NAME=COUNT|even",
                "For split jobs: each item keeps to its own COUNT elements of the buffer, or to its even share")
      .repeated("--reduce", options->reductions, "[KERNEL.]NAME=sum|min|max",
                "Not needed, as reductions are found in the code. Says whether this buffer is one")
      .action([options] { run_allow(*options); });
}

void add_disallow(Command& root) {
  const auto options = std::make_shared<DisallowOptions>();
  root.add("disallow", "Take kernels off this node's allowlist")
      .repeated("names", options->names, "NAME", "A kernel, a file or the start of a digest")
      .flag("--builtin", options->builtin, "Disallow the shipped kernels")
      .flag("--from-authors", options->from_authors, "Stop taking what the pool's authors publish")
      .action([options] { run_disallow(*options); });
}

}  // namespace clpool::cli
