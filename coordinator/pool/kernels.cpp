#include <algorithm>
#include <clpool/pool.hpp>

#include "common/base/crypto.hpp"
#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/identity/publications.hpp"
#include "common/kernel/source.hpp"
#include "coordinator/model/catalog.hpp"
#include "coordinator/model/source_state.hpp"
#include "coordinator/pool/pool_state.hpp"
#include "coordinator/trace/spans.hpp"

namespace clpool {
namespace {

namespace fs = std::filesystem;

/// Stands for a file without telling the pool where it lies.
std::string file_tag(const fs::path& path) { return path.filename().string() + '/' + hex(sha256(path.string())) + '/'; }

/// A publication replaces the author's earlier one of the same name. A source from text has no versions.
std::string publication_name(const Source::State& source) {
  if (source.path.empty()) return source.bundle.name() + '/' + source.digest;
  std::string options;
  for (const auto& option : source.bundle.options()) options += option + '\n';
  return file_tag(source.path) + hex(sha256(options));
}

/// Publishing hands every include to the whole pool, so a file takes none from outside the folders that its author
/// named. A text comes from a program, which could as well have pasted the include into it.
void require_includes_from_named_folders(const Source::State& unit) {
  for (const auto& file : unit.bundle.files()) {
    for (const auto& include : file.includes()) {
      if (!fs::path(include.spelling()).is_absolute()) continue;
      const auto holds_it = [path = settled_path(include.spelling()).string()](const fs::path& folder) {
        return path.starts_with((folder / "").string());
      };
      if (std::ranges::any_of(unit.include_folders, holds_it)) continue;
      fail(ErrorKind::bad_input,
           "publishing would give the whole pool \"{}\", which is included by its absolute path; if you mean to, name "
           "its folder with -I",
           printable(include.spelling()));
    }
  }
}

std::vector<Publication> own_publications(Membership& membership) {
  membership.refresh();
  auto own = publications(membership);
  std::erase_if(own, [&](const auto& each) { return each.author_key != membership.key().public_key(); });
  return own;
}

std::string published_digest(Membership& membership, const Publication& publication) {
  const auto record = read_publication(membership, publication.author_key, publication.name);
  return record ? source_digest(record->body.publication().source()) : "";
}

void store_publication(const Peers& peers, const Source::State& source) {
  auto& membership = peers.membership();
  if (!source.path.empty()) {
    if (source.units.empty()) require_includes_from_named_folders(source);
    for (const Source& unit : source.units) require_includes_from_named_folders(unit.state());
  }
  // A node without a daemon hears of a new role only by asking.
  if (!membership.self().roles.publishes()) peers.sync_all(Kernels::ignore);
  const auto name = publication_name(source);
  const bool unchanged = std::ranges::any_of(own_publications(membership), [&](const Publication& earlier) {
    return earlier.name == name && !earlier.is_fading() && published_digest(membership, earlier) == source.digest;
  });
  if (!unchanged) publish(membership, name, source.bundle);
}

std::vector<std::string> deliver_publications(const Peers& peers) {
  const auto worker_name = [&](const Answer& answer) {
    const auto roster = peers.membership().roster();
    const auto* member = answer.error ? nullptr : roster->find(answer.key);
    return member != nullptr && member->roles.serves() ? member->name : "";
  };
  std::string failures;
  const auto attempt = [&] {
    std::vector<std::string> reached;
    const Patience patience{.enough = [&](const Answer& answer) { return !worker_name(answer).empty(); }};
    for (const auto& answer : peers.sync(peers.daemons(), Kernels::send, patience)) {
      if (auto name = worker_name(answer); !name.empty()) reached.push_back(std::move(name));
      const auto roster = peers.membership().roster();
      if (const auto* member = roster->find(answer.key); member != nullptr && answer.error && !answer.address.empty())
        failures += fmt::format("\n  {}: {}", member->name, answer.error->what());
    }
    return reached;
  };
  auto reached = attempt();
  if (reached.empty() && peers.discover(Kernels::send)) reached = attempt();
  // The answers may have brought the news that this node is no member any more.
  peers.membership().self();
  if (reached.empty() && !failures.empty()) fail(ErrorKind::unreachable, "no worker took the change:{}", failures);
  if (reached.empty())
    fail(ErrorKind::unreachable, "no worker answered, so none knows of the change yet; repeat this when one is on");
  std::ranges::sort(reached);
  return reached;
}

}  // namespace

Catalog Pool::kernels() const {
  wire::Hello hello;
  hello.mutable_list_kernels();
  Catalog catalog;
  for (const auto& [member, answer] : state_->ask_workers(hello)) {
    try {
      if (answer.error) throw Error(*answer.error);
      add_listing(catalog, member.name, answer.welcome.kernels());
      catalog.answered.push_back(member.name);
    } catch (const Error& error) {
      catalog.problems[member.name] = error.what();
    }
  }
  return catalog;
}

std::vector<std::string> Pool::publish(const Source& source) const {
  const trace::Wait waiting(trace::Awaited::publication);
  store_publication(state_->peers, source.state());
  return deliver_publications(state_->peers);
}

void Pool::publish(const Source& source, const Device& device) const {
  const trace::Wait waiting(trace::Awaited::publication);
  const Peers& peers = state_->peers;
  store_publication(peers, source.state());
  const auto key = require_worker(*peers.membership().roster(), device.node).key;
  const auto answer = std::move(
      peers.sync({call_to_worker(peers, key, device.node)}, Kernels::send, {.to_reach = time_to_reach_worker}).front());
  if (answer.error) throw answer.error->within(device.node);
}

std::vector<std::string> Pool::withdraw(const std::string& name) const {
  auto& membership = state_->peers.membership();
  // Those withdrawn already count too, so that a withdrawal that reached no worker can be repeated.
  auto own = own_publications(membership);
  const auto tag = file_tag(settled_path(name));
  const auto by_path = [&](const Publication& each) { return each.name.starts_with(tag); };
  const bool is_path = std::ranges::any_of(own, by_path);
  std::erase_if(own, [&](const Publication& each) {
    if (is_path) return !by_path(each);
    const fs::path file = each.name.substr(0, each.name.find('/'));
    return file != name && file.stem() != name && !starts_digest(name, published_digest(membership, each));
  });
  if (own.empty())
    fail(ErrorKind::bad_input, "this node has published no file or digest \"{}\"; `clpool kernels` lists them",
         printable(name));
  for (const auto& each : own) {
    if (!each.withdrawn()) clpool::publish(membership, each.name, std::nullopt);
  }
  return deliver_publications(state_->peers);
}

}  // namespace clpool
