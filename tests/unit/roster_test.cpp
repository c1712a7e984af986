#include <rapidcheck.h>

#include <algorithm>
#include <clpool/error.hpp>

#include "common/identity/admin.hpp"
#include "common/identity/publications.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

using TestNode = std::shared_ptr<Membership>;

TestNode founder(const std::string& name) { return Membership::in_memory(found_pool(NodeKey::generate(), name)); }

TestNode admitted(const TestNode& admin, const std::string& name, const std::string& roles) {
  const auto key = NodeKey::generate();
  redeem(*admin, invite(*admin, {Roles::parse(roles)}).secret(), key.public_key(), name);
  auto identity = admin->identity();
  identity.set_private_key(key.private_key());
  return Membership::in_memory(identity);
}

void tell(const TestNode& from, const TestNode& to) {
  auto records = from->identity().records();
  for (const auto& one : publications(*from)) *records.Add() = read_publication(*from, one.id)->signed_form;
  to->merge(records);
}

/// Such as "a:admin b:user".
std::string listing(const TestNode& node) {
  std::set<std::string> entries;
  for (const auto& [key, member] : node->roster()->members()) entries.insert(member.name + ":" + member.roles.text());
  std::string text;
  for (const auto& entry : entries) text += (text.empty() ? "" : " ") + entry;
  return text;
}

/// A grant that no honest node would sign.
wire::SignedRecord forged_grant(const TestNode& signer, const std::string& pool, const std::string& authority) {
  wire::Record body;
  body.set_pool(pool);
  body.set_authority(authority);
  body.mutable_grant()->set_node(NodeKey::generate().public_key());
  body.mutable_grant()->set_name("intruder");
  body.mutable_grant()->set_roles(Roles::admin);
  return Record::sign(body, signer->key())->signed_form;
}

TEST_CASE("records without the right behind them are not even stored") {
  const auto a = founder("a");
  const auto user = admitted(a, "u", "user,worker,author");
  const auto outsider = founder("x");
  const auto pool = a->roster()->pool();
  auto tampered = forged_grant(a, pool, pool);
  tampered.mutable_signature()->front() ^= 1;
  const auto before = a->roster()->digest();
  for (const auto& record :
       {forged_grant(user, pool, user->self().grant), forged_grant(user, pool, pool), forged_grant(outsider, pool, ""),
        forged_grant(a, outsider->roster()->pool(), pool), forged_grant(a, "", ""), tampered, wire::SignedRecord()}) {
    SignedRecords one;
    *one.Add() = record;
    a->merge(one);
    REQUIRE(a->roster()->digest() == before);
  }
}

TEST_CASE("losing admin voids what the node signs afterwards, and all that rests on it") {
  const auto a = founder("a");
  const auto b = admitted(a, "b", "admin");
  const auto early = admitted(b, "early", "user");
  tell(b, a);
  const bool evicted = GENERATE(true, false);
  evicted ? evict(*a, "b") : set_roles(*a, "b", {Roles::user});

  const auto puppet = admitted(b, "puppet", "admin");
  admitted(puppet, "late", "user");
  evict(*puppet, "early");
  set_roles(*puppet, "b", {Roles::admin});
  tell(puppet, a);
  REQUIRE(listing(a) == (evicted ? "a:admin early:user" : "a:admin b:user early:user"));
}

TEST_CASE("a pool outlives its founder") {
  const auto a = founder("a");
  const auto b = admitted(a, "b", "admin");
  const auto c = admitted(a, "c", "user");
  tell(a, b);
  SECTION("who leaves") { leave(*a); }
  SECTION("who is evicted") { evict(*b, "a"); }
  SECTION("who is demoted, and leaves") {
    set_roles(*b, "a", {Roles::user});
    tell(b, a);
    leave(*a);
  }
  tell(a, c);
  tell(b, c);
  REQUIRE(listing(c) == "b:admin c:user");
}

TEST_CASE("admins that evict each other are both out") {
  const auto a = founder("a");
  const auto b = admitted(a, "b", "admin");
  const auto c = admitted(a, "c", "admin");
  tell(a, b);
  evict(*a, "b");
  evict(*b, "a");
  tell(a, c);
  tell(b, c);
  REQUIRE(listing(c) == "c:admin");
}

TEST_CASE("changes made apart") {
  const auto a = founder("a");
  const auto b = admitted(a, "b", "admin");
  admitted(a, "c", "user");
  tell(a, b);
  SECTION("an eviction beats a new role") {
    evict(*a, "c");
    set_roles(*b, "c", {Roles::admin});
    tell(b, a);
    REQUIRE(listing(a) == "a:admin b:admin");
  }
  SECTION("two new roles leave the rights that both give, until the next change") {
    set_roles(*a, "c", Roles::parse("author"));
    set_roles(*b, "c", Roles::parse("user,worker"));
    tell(b, a);
    REQUIRE(listing(a) == "a:admin b:admin c:user");
    set_roles(*a, "c", {Roles::admin});
    REQUIRE(listing(a) == "a:admin b:admin c:admin");
  }
  SECTION("a name given twice stays unique") {
    admitted(a, "twin", "user");
    admitted(b, "TWIN", "user");
    tell(b, a);
    REQUIRE(a->roster()->members().size() == 5);
    for (const auto& [key, member] : a->roster()->members()) REQUIRE(a->roster()->named(member.name).key == key);
  }
}

TEST_CASE("only an author's newest publication of a name counts") {
  const auto a = founder("a");
  const auto author = admitted(a, "author", "author");
  wire::Source source;
  REQUIRE_ERROR(publish(*admitted(a, "u", "user"), "k.cl", source), denied, "author role");
  source.set_name("first");
  publish(*author, "k.cl", source);
  SignedRecords old;
  *old.Add() = read_publication(*author, publications(*author).at(0).id)->signed_form;
  source.set_name("second");
  publish(*author, "k.cl", source);
  tell(author, a);
  a->merge(old);
  REQUIRE(publications(*a).size() == 1);
  REQUIRE(read_publication(*a, publications(*a).at(0).id)->body.publication().source().name() == "second");

  publish(*author, "k.cl", std::nullopt);
  tell(author, a);
  a->merge(old);
  REQUIRE(publications(*a).at(0).withdrawn);
  evict(*a, "author");
  REQUIRE(publications(*a).empty());
}

TEST_CASE("nodes agree once they have heard each other, whatever happened and in whatever order") {
  REQUIRE(rc::check([] {
    std::vector<TestNode> nodes{founder("n0")};
    for (int step = *rc::gen::inRange(0, 24); step > 0; --step) {
      const auto actor = *rc::gen::elementOf(nodes);
      const auto other = *rc::gen::inRange<std::size_t>(0, nodes.size());
      const auto roles = *rc::gen::element<std::string>("admin", "admin", "user", "worker");
      const auto deed = *rc::gen::resize(100, rc::gen::inRange(0, 8));
      try {
        if (deed < 2) nodes.push_back(admitted(actor, "n" + std::to_string(nodes.size()), roles));
        if (deed == 2) evict(*actor, "n" + std::to_string(other));
        if (deed == 3) set_roles(*actor, "n" + std::to_string(other), Roles::parse(roles));
        if (deed == 4 && other == 1) leave(*actor);
        if (deed > 4) tell(actor, nodes[other]);
      } catch (const Error& error) {
        RC_ASSERT(error.kind() == ErrorKind::denied || error.kind() == ErrorKind::bad_input);
      }
    }
    for (const auto& node : nodes) tell(node, nodes.front());
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) tell(*node, nodes.back());
    RC_ASSERT(nodes.front()->roster()->digest() == nodes.back()->roster()->digest());
    RC_ASSERT(listing(nodes.front()) == listing(nodes.back()));
  }));
}

}  // namespace
}  // namespace clpool
