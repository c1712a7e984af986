#include "common/identity/membership.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/identity/publications.hpp"
#include "common/state/config.hpp"
#include "common/state/service_home.hpp"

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
         "this node is already in a pool, and its key stays as it is; run {} first, or set CLPOOL_HOME to "
         "another folder for a second node",
         own_command("leave"));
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
  const ForkDelay delay;
  if (std::filesystem::exists(pool_file(home))) {
    auto database = pool_database(pool_file(home));
    if (!stored_pool(database).empty()) {
      return std::make_shared<Membership>(NodeKey::read(key_file(home)), std::move(database));
    }
  }
  fail(ErrorKind::no_pool, "this node is in no pool; start one with {}, or enter one with {}", own_command("init"),
       own_command("join LINK"));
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
  const ForkDelay delay;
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

bool Membership::erase(const Home& home) {
  // The key goes last: a key without records is a node in no pool, but records without their key are damage.
  std::filesystem::remove(pool_file(home));
  return std::filesystem::remove(key_file(home));
}

Membership::Membership(NodeKey key, Database database)
    : key_(std::move(key)),
      database_(std::move(database)),
      seen_changes_(database_.outside_changes()),
      stored_(load()),
      roster_(stored_) {}

Membership::~Membership() {
  // Closing takes SQLite's own locks.
  const ForkDelay delay;
  const Database closed = std::move(database_);
}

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

std::shared_ptr<const Roster> Membership::roster_with(const Records& fresh) const {
  const auto before = roster();
  Records all = before->records();
  all.insert(fresh.begin(), fresh.end());
  return std::make_shared<Roster>(before->pool(), all);
}

void Membership::adopt(std::shared_ptr<const Roster> roster) {
  std::unique_lock lock(roster_mutex_);
  roster_ = std::move(roster);
  lock.unlock();
  if (changed_) changed_();
}

Member Membership::self() const {
  const auto now = roster();
  const auto& key = key_.public_key();
  if (const auto* member = now->find(key)) return *member;
  fail(ErrorKind::denied, "this node {}; to come back, run {} and join with a new link",
       now->has_left(key)                 ? "has left its pool"
       : now->eviction_of(key) != nullptr ? "has been evicted from its pool"
                                          : "was admitted by a node that had lost the right to",
       own_command("leave"));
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
  const bool pending = roster()->digest() != stored_->digest();
  stored_ = load();
  seen_changes_ = changes;
  adopt(pending ? roster_with(stored_->records()) : stored_);
}

void Membership::merge(const SignedRecords& records, const std::string& vouched) {
  const auto fresh = genuine_news(records, roster()->records());
  if (fresh.empty()) return;
  const std::lock_guard lock(database_mutex_);
  std::shared_ptr<const Roster> after;
  try {
    Transaction transaction(database_);
    refresh();
    after = roster_with(fresh);
    if (!vouched.empty() && after->find(vouched) == nullptr) return;
    if (!store(after, fresh, transaction)) return;
  } catch (const Error& error) {
    if (!after || error.kind() != ErrorKind::io) throw;
    if (after->digest() != roster()->digest()) adopt(after);
    if (std::ranges::any_of(fresh, [](const auto& entry) { return entry.second->body.has_publication(); })) throw;
    return;
  }
  adopt(after);
}

void Membership::store_pending() {
  const std::lock_guard lock(database_mutex_);
  if (roster()->digest() == stored_->digest()) return;
  Transaction transaction(database_);
  refresh();
  store(roster(), {}, transaction);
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
  const Records fresh{{record->id, record}};
  const auto after = roster_with(fresh);
  if (!store(after, fresh, transaction)) fail(ErrorKind::denied, "this node lacks the role for that");
  adopt(after);
}

void Membership::set_addresses(const std::vector<std::string>& addresses) {
  wire::Record body;
  body.set_pool(roster()->pool());
  body.set_serial(serial_after(self().addresses_serial));
  body.mutable_addresses()->mutable_addresses()->Assign(addresses.begin(), addresses.end());
  SignedRecords records;
  *records.Add() = Record::sign(std::move(body), key_)->signed_form;
  merge(records);
}

bool Membership::store(std::shared_ptr<const Roster> roster, const Records& fresh, Transaction& transaction) {
  for (const auto& [id, record] : roster->records()) {
    if (!stored_->records().contains(id)) insert_record(database_, *record);
  }
  for (const auto& [id, record] : stored_->records()) {
    if (!roster->records().contains(id)) database_.run("DELETE FROM records WHERE id = ?", id);
  }
  if (!store_publications(database_, *roster, fresh) && roster->digest() == stored_->digest()) return false;
  transaction.commit();
  stored_ = std::move(roster);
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
