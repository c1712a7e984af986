#include "daemon/membership/published.hpp"

#include <spdlog/spdlog.h>

#include "common/base/text.hpp"
#include "common/identity/publications.hpp"
#include "common/kernel/source.hpp"
#include "daemon/monitoring/audit.hpp"

namespace clpool {
namespace {

/// A listing, or a search for a name, may have to compile so many of each author's texts.
constexpr std::size_t max_named_texts = 256;

Rank rank_of(const Publication& publication) {
  if (publication.kind == Publication::Kind::file) return Rank::published_file;
  return publication.newer < max_named_texts ? Rank::published_text : Rank::by_digest_only;
}

/// An outline's origin is the author's key and the publication's name. A record's id would not do, as any process of
/// the author's may replace the record at any moment by another with the same source.
std::string origin_of(const Publication& publication) { return publication.author_key + publication.name; }

std::optional<wire::Source> source_at(Membership& membership, const std::string& origin) {
  const auto record = read_publication(membership, origin.substr(0, key_size), origin.substr(key_size));
  if (!record || !record->body.publication().has_source()) return std::nullopt;
  return record->body.publication().source();
}

/// All of it but its files, which stay on the disk.
AllowlistSnapshot::Shared outline_of(Membership& membership, const Publication& publication) {
  const auto roster = membership.roster();
  const auto* author = roster->find(publication.author_key);
  const auto stored = source_at(membership, origin_of(publication));
  if (author == nullptr || !stored) return nullptr;
  const wire::Source& source = *stored;
  try {
    check_source(source);
  } catch (const Error& error) {
    spdlog::warn("ignoring a publication of {}: {}", author->name, printable(error.what()));
    return nullptr;
  }
  auto outline = std::make_shared<wire::AllowedSource>();
  outline->mutable_source()->set_name(source.name());
  *outline->mutable_source()->mutable_options() = source.options();
  outline->set_digest(source_digest(source));
  outline->set_origin(origin_of(publication));
  outline->set_author(author->name);
  if (rank_of(publication) != Rank::by_digest_only) spdlog::info("published: {}", describe(*outline));
  return outline;
}

}  // namespace

PublishedSources::PublishedSources(Membership& membership, Allowlist& allowlist)
    : membership_(membership), allowlist_(allowlist) {
  allowlist.builds().read_outlined_with(
      [&membership](const std::string& origin) { return source_at(membership, origin); });
}

void PublishedSources::update() {
  std::map<std::string, AllowlistSnapshot::Shared> current;
  AllowlistSnapshot::Ranked ranked;
  for (const auto& publication : publications(membership_)) {
    if (publication.withdrawn()) continue;
    const auto known = by_record_.find(publication.id);
    const auto outline = known != by_record_.end() ? known->second : outline_of(membership_, publication);
    current.emplace(publication.id, outline);
    if (!outline) continue;
    ranked.emplace(rank_of(publication), outline);
    if (has_updated_ && known == by_record_.end())
      audit("published", {outline->author(), publication.author_key}, describe(*outline));
  }
  has_updated_ = true;
  if (current == by_record_) return;
  by_record_ = std::move(current);
  allowlist_.set_published(std::move(ranked));
}

}  // namespace clpool
