#include "common/identity/publications.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool {
namespace {

/// More than a record adds to its source and name.
constexpr std::uint64_t record_overhead = 256;

Publication::Kind kind_of(const std::string& name, bool withdrawn) {
  if (withdrawn) return Publication::Kind::withdrawal;
  return std::ranges::count(name, '/') == 1 ? Publication::Kind::text : Publication::Kind::file;
}

std::vector<Publication> stored_publications(Database& database) {
  std::vector<Publication> all;
  std::map<std::pair<std::string, Publication::Kind>, std::pair<std::size_t, std::uint64_t>> totals;
  for (auto rows = database.query(
           "SELECT id, author, name, withdrawn, length(signed) FROM publications ORDER BY serial DESC, id DESC");
       rows.next();) {
    Publication one{.id = rows.bytes(0), .author_key = rows.bytes(1), .name = rows.bytes(2)};
    one.kind = kind_of(one.name, rows.integer(3) != 0);
    one.bytes = static_cast<std::uint64_t>(rows.integer(4));
    auto& [count, bytes] = totals[{one.author_key, one.kind}];
    one.newer = count++;
    one.newer_bytes = std::exchange(bytes, bytes + one.bytes);
    all.push_back(std::move(one));
  }
  return all;
}

bool is_within_limits(const Publication& publication) {
  return publication.newer < max_publications && publication.newer_bytes + publication.bytes <= max_published_bytes;
}

bool is_author(const Roster& roster, const std::string& key) {
  const auto* member = roster.find(key);
  return member != nullptr && member->roles.publishes();
}

void require_room_for_file(Database& database, const Member& self, const std::string& name, std::uint64_t bytes) {
  Publication last{.bytes = bytes + name.size() + record_overhead};
  for (const auto& other : stored_publications(database)) {
    if (other.author_key != self.key || other.kind != Publication::Kind::file || other.name == name) continue;
    ++last.newer;
    last.newer_bytes += other.bytes;
  }
  if (is_within_limits(last)) return;
  fail(ErrorKind::limit,
       "an author may publish {} files and {}, and {} has {} of {}; take some back with `clpool publish --withdraw`",
       max_publications, format_bytes(max_published_bytes), self.name, last.newer, format_bytes(last.newer_bytes));
}

bool insert_if_newer(Database& database, const Record& record) {
  const auto& body = record.body;
  return database.run(R"(INSERT INTO publications VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (author, name) DO UPDATE
                         SET (serial, id, withdrawn, signed) =
                             (excluded.serial, excluded.id, excluded.withdrawn, excluded.signed)
                         WHERE (excluded.serial, excluded.id) > (serial, id))",
                      body.signer(), body.publication().name(), body.serial(), record.id,
                      body.publication().has_source() ? 0 : 1, record.signed_form.SerializeAsString()) > 0;
}

std::shared_ptr<const Record> read_where(Membership& membership, const char* query, const auto&... values) {
  return membership.with_database([&](Database& database) -> std::shared_ptr<const Record> {
    auto rows = database.query(query, values...);
    if (!rows.next()) return nullptr;
    const auto id = rows.bytes(0);
    wire::SignedRecord signed_form;
    auto record = signed_form.ParseFromString(rows.bytes(1)) ? Record::parse(std::move(signed_form)) : nullptr;
    if (record && record->id == id) return record;
    // It is damaged. Once it is gone, gossip brings it again.
    database.run("DELETE FROM publications WHERE id = ?", id);
    return nullptr;
  });
}

}  // namespace

std::vector<Publication> publications(Membership& membership) {
  return membership.with_database([&](Database& database) {
    const auto roster = membership.roster();
    auto all = stored_publications(database);
    std::erase_if(all, [&](const Publication& each) { return !is_author(*roster, each.author_key); });
    return all;
  });
}

std::shared_ptr<const Record> read_publication(Membership& membership, const std::string& id) {
  return read_where(membership, "SELECT id, signed FROM publications WHERE id = ?", id);
}

std::shared_ptr<const Record> read_publication(Membership& membership, const std::string& author_key,
                                               const std::string& name) {
  return read_where(membership, "SELECT id, signed FROM publications WHERE author = ? AND name = ?", author_key, name);
}

void publish(Membership& membership, const std::string& name, const std::optional<wire::Source>& source) {
  membership.sign([&](const Roster&, Database& database) {
    const auto self = membership.self();
    if (!self.roles.publishes()) {
      fail(ErrorKind::denied, "{0} lacks the author role, so it cannot publish; an admin can run `clpool role {0} {1}`",
           self.name, Roles{self.roles.bits | Roles::author}.text());
    }
    if (kind_of(name, !source) == Publication::Kind::file)
      require_room_for_file(database, self, name, source->ByteSizeLong());
    // It must be the author's newest, even if the clock has been set back.
    auto earlier = database.query("SELECT max(serial) FROM publications WHERE author = ?", self.key);
    earlier.next();
    wire::Record body;
    body.set_serial(earlier.integer(0));
    body.mutable_publication()->set_name(name);
    if (source) *body.mutable_publication()->mutable_source() = *source;
    return body;
  });
}

bool store_publications(Database& database, const Roster& roster, const Records& records) {
  std::set<std::string> kept;
  for (const auto& [id, record] : records) {
    const auto& body = record->body;
    if (!body.has_publication() || body.pool() != roster.pool() || !is_author(roster, body.signer())) continue;
    if (insert_if_newer(database, *record)) kept.insert(id);
  }
  for (const auto& each : stored_publications(database)) {
    if (is_within_limits(each) && roster.find(each.author_key) != nullptr) continue;
    database.run("DELETE FROM publications WHERE id = ?", each.id);
    kept.erase(each.id);
  }
  return !kept.empty();
}

}  // namespace clpool
