#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/base/fork.hpp"
#include "common/identity/roster.hpp"
#include "common/state/database.hpp"
#include "common/state/home.hpp"

namespace clpool {

/// A node's key and its copy of the pool's records. Any thread may call it, and several processes may have one home
/// open. A forked child may go on using it, as no fork happens while the database is in use.
class Membership {
 public:
  /// Throws `no_pool` if the node has joined none.
  static std::shared_ptr<Membership> open(const Home& home);
  /// The key with which a node is to found or join a pool: the one in `home`, or else `fresh`, which is then stored.
  /// Throws if the node is in a pool.
  static NodeKey prepare(const Home& home, const NodeKey& fresh = NodeKey::generate());
  /// Checks the records, and stores them in a home that `prepare` has made ready.
  static std::shared_ptr<Membership> create(const Home& home, const wire::Backup& identity);
  /// The same, but keeping nothing on disk.
  static std::shared_ptr<Membership> in_memory(const wire::Backup& identity);
  /// Deletes the records and the key. False if there was no key.
  static bool erase(const Home& home);

  Membership(NodeKey key, Database database);
  ~Membership();

  const NodeKey& key() const { return key_; }
  /// Never waits for the disk.
  std::shared_ptr<const Roster> roster() const;
  /// This node's entry. Throws `denied` if it is no longer a member.
  Member self() const;
  /// All that `create` needs to make this node again.
  wire::Backup identity() const;

  /// Takes in what other processes have stored.
  void refresh();
  /// Stores those of the records that are new and rightly signed. With `vouched`, it does so only if that key is a
  /// member afterwards, which keeps strangers from filling the disk. The roster changes even if the disk is full, so
  /// that an eviction always counts; only publications are then refused.
  void merge(const SignedRecords& records, const std::string& vouched = {});
  /// Stores what `merge` had to leave in memory, or throws.
  void store_pending();
  /// Completes, signs and stores the record that `make` returns for the newest roster, with a serial above the one that
  /// it has. No other change comes in between, and what `make` writes to the database lasts only if the record does.
  void sign(const std::function<wire::Record(const Roster&, Database&)>& make);
  /// Signs and merges where this node's daemon listens.
  void set_addresses(const std::vector<std::string>& addresses);
  /// `changed` runs after each change of the records, on the thread that made or noticed it. It may call this object,
  /// and other calls wait for it. An empty function ends that.
  void on_change(std::function<void()> changed);

  /// For the tables that other files keep: invites, routes and publications.
  template <class Use>
  auto with_database(Use use) {
    const std::lock_guard lock(database_mutex_);
    return use(database_);
  }

 private:
  static std::shared_ptr<Membership> create_in(Database database, const wire::Backup& identity);
  std::shared_ptr<const Roster> load();
  std::shared_ptr<const Roster> roster_with(const Records& fresh) const;
  /// Writes the roster, and the publications among `fresh`. Commits, unless it returns false because nothing changes.
  bool store(std::shared_ptr<const Roster> roster, const Records& fresh, Transaction& transaction);
  /// Puts the roster in force, and tells of the change.
  void adopt(std::shared_ptr<const Roster> roster);

  const NodeKey key_;

  ForkSafe<std::recursive_mutex> database_mutex_;
  Database database_;
  std::int64_t seen_changes_ = 0;
  std::shared_ptr<const Roster> stored_;  ///< The same as `roster_`, unless a write has failed.
  std::function<void()> changed_;

  mutable ForkSafe<std::mutex> roster_mutex_;
  std::shared_ptr<const Roster> roster_;
};

/// A new pool, with `key` as its first admin.
wire::Backup found_pool(const NodeKey& key, const std::string& name);

}  // namespace clpool
