#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/identity/membership.hpp"

namespace clpool {

/// Of each author and each kind, every node keeps only the newest publications that are within both limits. That
/// depends on the records alone, so nodes agree on it.
inline constexpr std::size_t max_publications = 2048;
inline constexpr std::uint64_t max_published_bytes = 64 << 20;

/// The newest word of one author on one name.
struct Publication {
  /// A file is named FILE/PATH-HASH/OPTIONS-HASH. A text, such as a program that PyOpenCL generates, has no versions,
  /// and is named NAME/DIGEST.
  enum class Kind { file, text, withdrawal };

  std::string id;  ///< Of the record.
  std::string author_key;
  std::string name;
  Kind kind = Kind::file;
  std::uint64_t bytes = 0;
  std::size_t newer = 0;          ///< How many of this author and kind are newer.
  std::uint64_t newer_bytes = 0;  ///< And their size.

  bool withdrawn() const { return kind == Kind::withdrawal; }
  /// Whether it is in the older half of what is kept, so that an author who still uses it should publish it anew.
  bool is_fading() const { return 2 * newer >= max_publications || 2 * newer_bytes >= max_published_bytes; }
};

/// Those of the members that are authors now, newest first. It reads no source.
std::vector<Publication> publications(Membership& membership);
/// The record, with the source in `body.publication()`. Null if it has been replaced since.
std::shared_ptr<const Record> read_publication(Membership& membership, const std::string& id);

/// The same for whichever record has that name now. Null if there is none.
std::shared_ptr<const Record> read_publication(Membership& membership, const std::string& author_key,
                                               const std::string& name);

/// Replaces this node's earlier publication of that name. No source withdraws it. Throws `denied` unless the node is an
/// author. A text or withdrawal may push the oldest of its kind out, but a file that would do so is refused.
void publish(Membership& membership, const std::string& name, const std::optional<wire::Source>& source);

/// For Membership: stores the authors' publications among `records` that are newer than the stored ones, and deletes
/// those past the limits and those of former members. True if one of `records` is kept.
bool store_publications(Database& database, const Roster& roster, const Records& records);

}  // namespace clpool
