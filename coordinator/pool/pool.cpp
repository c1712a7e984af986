#include <algorithm>
#include <clpool/pool.hpp>

#include "common/base/text.hpp"
#include "coordinator/model/from_wire.hpp"
#include "coordinator/pool/placement.hpp"
#include "coordinator/pool/pool_state.hpp"

namespace clpool {
namespace {

wire::Hello describe_hello() {
  wire::Hello hello;
  hello.mutable_describe();
  return hello;
}

Node describe_node(const MemberAnswer& asked, bool is_self) {
  const auto& [member, answer] = asked;
  Node node{.name = member.name, .roles = member.roles.names(), .is_self = is_self, .online = !answer.error};
  node.address =
      printable(answer.address.empty() && !member.addresses.empty() ? member.addresses.front() : answer.address);
  if (!member.roles.serves()) return node;
  if (answer.error) node.problem = answer.error->what();
  const auto lending = answer.welcome.description().lending();
  if (lending != wire::LENDING) node.lending = lending == wire::DRAINING ? Lending::draining : Lending::paused;
  for (const auto& offer : answer.welcome.description().offers()) {
    node.devices.push_back(from_wire(offer.device(), member.name));
  }
  for (const auto& job : answer.welcome.description().jobs()) {
    node.jobs.push_back({printable(job.user()), job.device(), job.memory(), job.busy()});
  }
  return node;
}

}  // namespace

Pool Pool::open(const std::filesystem::path& home) {
  const Home found = Home::find(home);
  return Pool(std::make_shared<State>(State{Peers(Membership::open(found)), found.cache / "speeds"}));
}

std::filesystem::path Pool::cache_folder(const std::filesystem::path& home) { return Home::find(home).cache; }

std::vector<Node> Pool::nodes() const {
  const auto& self = state_->peers.membership().key().public_key();
  std::vector<Node> nodes;
  for (const auto& asked : state_->ask({[](const Member&) { return describe_hello(); }})) {
    nodes.push_back(describe_node(asked, asked.member.key == self));
  }
  return nodes;
}

std::vector<Device> Pool::devices(const Needs& needs) const {
  const Placement placement(needs);
  const auto& membership = state_->peers.membership();
  const auto hello_for = [&](const Member& member) -> std::optional<wire::Hello> {
    const bool named = !placement.node().empty() && placement.is_for(member);
    if (!member.roles.serves() || (member.addresses.empty() && !named)) return {};
    // The others are asked too, as they may know that the named worker has been evicted.
    return placement.is_for(member) ? placement.hello() : describe_hello();
  };
  const auto enough = [&](const Answer& answer) {
    if (placement.node().empty()) return placement.has_fit(answer.welcome.description());
    const auto roster = membership.roster();
    const auto* member = roster->find(answer.key);
    return member != nullptr && placement.is_for(*member) && !answer.address.empty();
  };
  const auto answers = state_->ask({hello_for, enough, needs.hurry});
  if (!placement.node().empty()) require_worker(*membership.roster(), placement.node());
  return placement.rank(answers, Speeds(state_->speeds_file));
}

void Pool::remember(std::span<const Device> measured) const {
  if (state_->speeds_file.empty()) return;
  Speeds speeds(state_->speeds_file);
  speeds.add(measured);
  speeds.save(state_->speeds_file);
}

}  // namespace clpool
