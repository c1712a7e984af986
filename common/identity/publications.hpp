#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/identity/membership.hpp"

namespace clpool {

/// The newest word of one author on one file.
struct Publication {
  std::string id;  ///< Of the record.
  std::string author_key;
  std::string author_name;
  std::string name;
  bool withdrawn = false;
};

/// Those of the members that are authors now. It reads no source.
std::vector<Publication> publications(Membership& membership);
/// The record, with the source in `body.publication()`. Null if it has been replaced since.
std::shared_ptr<const Record> read_publication(Membership& membership, const std::string& id);

/// Replaces this node's earlier publication of that name. No source withdraws it. Throws `denied` unless the node is an
/// author.
void publish(Membership& membership, const std::string& name, const std::optional<wire::Source>& source);

/// For Membership: keeps the record if it is an author's publication, and newer than the one that is stored.
bool store_publication(Database& database, const Roster& roster, const Record& record);

}  // namespace clpool
