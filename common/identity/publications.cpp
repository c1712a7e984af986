#include "common/identity/publications.hpp"

#include "common/base/fail.hpp"

namespace clpool {

std::vector<Publication> publications(Membership& membership) {
  return membership.with_database([&](Database& database) {
    const auto roster = membership.roster();
    std::vector<Publication> all;
    for (auto rows = database.query("SELECT id, author, name, withdrawn FROM publications ORDER BY id"); rows.next();) {
      const auto* author = roster->find(rows.bytes(1));
      if (author == nullptr || !author->roles.publishes()) continue;
      all.push_back({rows.bytes(0), author->key, author->name, rows.bytes(2), rows.integer(3) != 0});
    }
    return all;
  });
}

std::shared_ptr<const Record> read_publication(Membership& membership, const std::string& id) {
  return membership.with_database([&](Database& database) -> std::shared_ptr<const Record> {
    auto rows = database.query("SELECT signed FROM publications WHERE id = ?", id);
    wire::SignedRecord signed_form;
    if (!rows.next()) return nullptr;
    auto record = signed_form.ParseFromString(rows.bytes(0)) ? Record::parse(std::move(signed_form)) : nullptr;
    if (record && record->id == id) return record;
    // It is damaged. Once it is gone, gossip brings it again.
    database.run("DELETE FROM publications WHERE id = ?", id);
    return nullptr;
  });
}

void publish(Membership& membership, const std::string& name, const std::optional<wire::Source>& source) {
  membership.sign([&](const Roster&, Database& database) {
    const auto self = membership.self();
    if (!self.roles.publishes()) {
      fail(ErrorKind::denied, "{0} lacks the author role, so it cannot publish; an admin can run `clpool role {0} {1}`",
           self.name, Roles{self.roles.bits | Roles::author}.text());
    }
    wire::Record body;
    auto earlier = database.query("SELECT serial FROM publications WHERE author = ? AND name = ?", self.key, name);
    if (earlier.next()) body.set_serial(earlier.integer(0));
    body.mutable_publication()->set_name(name);
    if (source) *body.mutable_publication()->mutable_source() = *source;
    return body;
  });
}

bool store_publication(Database& database, const Roster& roster, const Record& record) {
  const auto& body = record.body;
  const auto* author = roster.find(body.signer());
  if (!body.has_publication() || body.pool() != roster.pool() || author == nullptr || !author->roles.publishes()) {
    return false;
  }
  return database.run(R"(INSERT INTO publications VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (author, name) DO UPDATE
                         SET (serial, id, withdrawn, signed) =
                             (excluded.serial, excluded.id, excluded.withdrawn, excluded.signed)
                         WHERE (excluded.serial, excluded.id) > (serial, id))",
                      body.signer(), body.publication().name(), body.serial(), record.id,
                      body.publication().has_source() ? 0 : 1, record.signed_form.SerializeAsString()) > 0;
}

}  // namespace clpool
