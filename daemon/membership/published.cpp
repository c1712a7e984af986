#include "daemon/membership/published.hpp"

#include <spdlog/spdlog.h>

#include "common/base/text.hpp"
#include "common/identity/publications.hpp"
#include "common/kernel/source.hpp"

namespace clpool {
namespace {

AllowlistSnapshot::Shared read_published(Membership& membership, const Publication& publication) {
  try {
    const auto record = read_publication(membership, publication.id);
    if (!record) return nullptr;
    auto entry = std::make_shared<wire::AllowedSource>();
    *entry->mutable_source() = record->body.publication().source();
    check_source(entry->source());
    entry->set_digest(source_digest(entry->source()));
    entry->set_author(publication.author_name);
    spdlog::info("published: {}", describe(*entry));
    return entry;
  } catch (const Error& error) {
    spdlog::warn("ignoring a publication of {}: {}", printable(publication.author_name), printable(error.what()));
    return nullptr;
  }
}

}  // namespace

void PublishedSources::update() {
  std::map<std::string, AllowlistSnapshot::Shared> current;
  for (const auto& publication : publications(membership_)) {
    if (publication.withdrawn) continue;
    const auto known = by_record_.find(publication.id);
    current[publication.id] = known != by_record_.end() ? known->second : read_published(membership_, publication);
  }
  if (current == by_record_) return;
  by_record_ = std::move(current);
  std::vector<AllowlistSnapshot::Shared> sources;
  for (const auto& [id, source] : by_record_) {
    if (source) sources.push_back(source);
  }
  allowlist_.set_published(std::move(sources));
}

}  // namespace clpool
