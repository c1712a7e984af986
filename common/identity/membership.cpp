#include "common/identity/membership.hpp"

#include "common/base/fail.hpp"
#include "common/identity/publications.hpp"
#include "common/state/config.hpp"

namespace clpool {
namespace {

constexpr int pool_format = 1;
constexpr auto pool_schema = R"(
  CREATE TABLE pool (id BLOB NOT NULL);
  CREATE TABLE records (id BLOB PRIMARY KEY, signed BLOB NOT NULL);
  CREATE TABLE publications (author BLOB, name BLOB, serial INTEGER, id BLOB UNIQUE, withdrawn INTEGER,
                             signed BLOB NOT NULL, PRIMARY KEY (author, name));
  CREATE TABLE invites (secret_hash BLOB PRIMARY KEY, roles INTEGER, expires INTEGER, uses_left INTEGER);
  CREATE TABLE routes (node BLOB PRIMARY KEY, address BLOB, silent_at INTEGER))";

std::filesystem::path key_file(const Home& home) { return home.state / "node.key"; }
std::filesystem::path pool_file(const Home& home) { return home.state / "pool.db"; }
Database pool_database(const std::filesystem::path& file) { return {file, pool_format, pool_schema}; }

std::string stored_pool(Database& database) {
  auto rows = database.query("SELECT id FROM pool");
  return rows.next() ? rows.bytes(0) : "";
}

void require_no_pool(Database& database) {
  if (!stored_pool(database).empty()) {
    fail(ErrorKind::denied,
         "this node is already in a pool, and its key stays as it is; run `clpool leave` first, or set CLPOOL_HOME to "
         "another folder for a second node");
  }
}

/// Those of `records` that are not `known`, and that their signers really signed.
Records genuine_news(const SignedRecords& records, const Records& known) {
  Records fresh;
  for (const auto& signed_form : records) {
    auto record = Record::parse(signed_form);
    if (!record || known.contains(record->id)) continue;
    // No honest node sends a forgery, so the rest is not worth checking.
    if (!record->is_genuine()) break;
    fresh.emplace(record->id, record);
  }
  return fresh;
}

void insert_record(Database& database, const Record& record) {
  database.run("INSERT OR REPLACE INTO records VALUES (?, ?)", record.id, record.signed_form.SerializeAsString());
}

}  // namespace

std::shared_ptr<Membership> Membership::open(const Home& home) {
  if (std::filesystem::exists(pool_file(home))) {
    auto database = pool_database(pool_file(home));
    if (!stored_pool(database).empty()) {
      return std::make_shared<Membership>(NodeKey::read(key_file(home)), std::move(database));
    }
  }
  fail(ErrorKind::no_pool,
       "this node is in no pool; start one with `clpool init`, or enter one with `clpool join LINK`");
}

NodeKey Membership::prepare(const Home& home, const NodeKey& fresh) {
  home.create();
  auto database = pool_database(pool_file(home));
  require_no_pool(database);
  Config::write_template(home.config);
  return fresh.write_new(key_file(home));
}

std::shared_ptr<Membership> Membership::create(const Home& home, const wire::Backup& identity) {
  return create_in(pool_database(pool_file(home)), identity);
}

std::shared_ptr<Membership> Membership::in_memory(const wire::Backup& identity) {
  return create_in(pool_database({}), identity);
}

std::shared_ptr<Membership> Membership::create_in(Database database, const wire::Backup& identity) {
  NodeKey key(identity.private_key());
  const Roster roster(identity.pool(), genuine_news(identity.records(), {}));
  if (roster.find(key.public_key()) == nullptr) {
    fail(ErrorKind::denied, "the records do not make this node a member of the pool that was expected");
  }
  Transaction transaction(database);
  require_no_pool(database);
  database.run("INSERT INTO pool VALUES (?)", roster.pool());
  for (const auto& [id, record] : roster.records()) insert_record(database, *record);
  transaction.commit();
  return std::make_shared<Membership>(std::move(key), std::move(database));
}

void Membership::erase(const Home& home) {
  // The key goes first: one that is left behind would be taken up by the next join, and refused as evicted.
  std::filesystem::remove(key_file(home));
  std::filesystem::remove(pool_file(home));
}

Membership::Membership(NodeKey key, Database database)
    : key_(std::move(key)),
      database_(std::move(database)),
      seen_changes_(database_.outside_changes()),
      roster_(load()) {}

std::shared_ptr<const Roster> Membership::load() {
  Records records;
  // The signatures were checked on the way in. The hash is enough to show damage since.
  for (auto rows = database_.query("SELECT id, signed FROM records"); rows.next();) {
    wire::SignedRecord signed_form;
    const auto record = signed_form.ParseFromString(rows.bytes(1)) ? Record::parse(std::move(signed_form)) : nullptr;
    if (!record || record->id != rows.bytes(0)) {
      fail(ErrorKind::bad_input, "a record in this node's pool.db is damaged; move the file away, and join again");
    }
    records.emplace(record->id, record);
  }
  return std::make_shared<Roster>(stored_pool(database_), records);
}

std::shared_ptr<const Roster> Membership::roster() const {
  const std::lock_guard lock(roster_mutex_);
  return roster_;
}

void Membership::set_roster(std::shared_ptr<const Roster> roster) {
  const std::lock_guard lock(roster_mutex_);
  roster_ = std::move(roster);
}

Member Membership::self() const {
  const auto now = roster();
  if (const auto* member = now->find(key_.public_key())) return *member;
  const auto* eviction = now->eviction_of(key_.public_key());
  const bool left = eviction != nullptr && eviction->body.signer() == key_.public_key();
  fail(ErrorKind::denied, "this node {}; to come back, run `clpool leave` and join with a new link",
       left                  ? "has left its pool"
       : eviction != nullptr ? "has been evicted from its pool"
                             : "was admitted by a node that had lost the right to");
}

wire::Backup Membership::identity() const {
  const auto now = roster();
  wire::Backup identity;
  identity.set_private_key(key_.private_key());
  identity.set_pool(now->pool());
  for (const auto& [id, record] : now->records()) *identity.add_records() = record->signed_form;
  return identity;
}

void Membership::on_change(std::function<void()> changed) {
  const std::lock_guard lock(database_mutex_);
  changed_ = std::move(changed);
}

void Membership::refresh() {
  const std::lock_guard lock(database_mutex_);
  const auto changes = database_.outside_changes();
  if (changes == seen_changes_) return;
  auto loaded = load();
  seen_changes_ = changes;
  set_roster(std::move(loaded));
  if (changed_) changed_();
}

void Membership::merge(const SignedRecords& records, const std::string& vouched) {
  const auto fresh = genuine_news(records, roster()->records());
  if (fresh.empty()) return;
  const std::lock_guard lock(database_mutex_);
  Transaction transaction(database_);
  refresh();
  store(fresh, vouched, transaction);
}

void Membership::sign(const std::function<wire::Record(const Roster&, Database&)>& make) {
  const std::lock_guard lock(database_mutex_);
  Transaction transaction(database_);
  refresh();
  const auto before = roster();
  auto body = make(*before, database_);
  body.set_pool(before->pool());
  body.set_serial(serial_after(body.serial()));
  if (body.has_grant() || body.has_eviction()) body.set_authority(self().grant);
  const auto record = Record::sign(std::move(body), key_);
  if (!store({{record->id, record}}, {}, transaction)) fail(ErrorKind::denied, "this node lacks the role for that");
}

bool Membership::store(const Records& fresh, const std::string& vouched, Transaction& transaction) {
  const auto before = roster();
  Records all = before->records();
  all.insert(fresh.begin(), fresh.end());
  auto after = std::make_shared<Roster>(before->pool(), all);
  if (!vouched.empty() && after->find(vouched) == nullptr) return false;

  bool changed = after->digest() != before->digest();
  for (const auto& [id, record] : all) {
    const bool kept = after->records().contains(id);
    if (kept == before->records().contains(id)) continue;
    if (kept) {
      insert_record(database_, *record);
    } else {
      database_.run("DELETE FROM records WHERE id = ?", id);
    }
  }
  for (const auto& [id, record] : fresh) changed |= store_publication(database_, *after, *record);
  if (!changed) return false;
  transaction.commit();
  set_roster(std::move(after));
  if (changed_) changed_();
  return true;
}

wire::Backup found_pool(const NodeKey& key, const std::string& name) {
  wire::Record body;
  body.set_serial(serial_after(0));
  auto& grant = *body.mutable_grant();
  grant.set_node(key.public_key());
  grant.set_name(name);
  grant.set_roles(Roles::admin);
  const auto record = Record::sign(std::move(body), key);
  wire::Backup identity;
  identity.set_private_key(key.private_key());
  identity.set_pool(record->id);
  *identity.add_records() = record->signed_form;
  return identity;
}

}  // namespace clpool
