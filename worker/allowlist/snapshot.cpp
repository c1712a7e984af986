#include "worker/allowlist/snapshot.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/kernel/source.hpp"
#include "worker/allowlist/fitness.hpp"
#include "worker/allowlist/shipped.hpp"

namespace clpool {
namespace {

/// A peer wrote the hint and an owner may paste it, so a shell must find nothing in it but words.
bool is_inert_hint(std::string_view hint) {
  constexpr std::size_t longest_hint = 16U << 10U;
  if (hint.empty() || hint.size() > longest_hint || printable(hint) != hint) return false;
  bool quoted = false;
  for (std::size_t i = 0; i < hint.size(); ++i) {
    const auto letter = hint.substr(i, 1);
    if (letter == "'") {
      quoted = !quoted;
    } else if (!quoted && hint.substr(i, 2) == "\\'") {
      ++i;
    } else if (!quoted && letter != " " && shell_word(letter) != letter) {
      return false;
    }
  }
  return !quoted;
}

/// False only if the source cannot have that kernel. One that has not been compiled is judged by its text.
bool may_have_kernel(const wire::AllowedSource& source, const std::string& name, const BuildCache& builds) {
  if (!source.kernels().empty() || has_name(source.withdrawn(), name)) return has_kernel(source, name);
  // A name that is spelled nowhere can only come from pasting tokens.
  const auto could_spell = [&](const std::string& text) {
    return text.find(name) != std::string::npos || text.find("##") != std::string::npos;
  };
  const auto bundle = builds.whole(source).value_or(wire::Source());
  return std::ranges::any_of(units_of(bundle), [&](const wire::Source* unit) {
    return std::any_of(unit->options().begin(), unit->options().end(), could_spell) ||
           std::any_of(unit->files().begin(), unit->files().end(),
                       [&](const auto& file) { return could_spell(file.text()); });
  });
}

}  // namespace

AllowlistSnapshot::AllowlistSnapshot(StoredAllowlist stored, const std::vector<Shared>& lent, const Ranked& published)
    : damage_(std::move(stored.damage)), accepts_authors_(stored.authors.accepted()) {
  for (auto& source : stored.sources) add(Rank::owner, std::make_shared<wire::AllowedSource>(std::move(source)));
  for (const auto& source : lent) add(Rank::owner, source);
  if (!accepts_authors_) {
    unaccepted_ = published;
    return;
  }
  for (const auto& [rank, source] : published) {
    if (has_name(stored.authors.refused_digests(), source->digest())) continue;
    if (stored.authors.refused_kernels().empty()) {
      add(rank, source);
    } else {
      auto narrowed = std::make_shared<wire::AllowedSource>(*source);
      *narrowed->mutable_withdrawn() = stored.authors.refused_kernels();
      add(rank, narrowed);
    }
  }
}

/// The first entry for a digest counts, so the owner's own word comes before an author's.
void AllowlistSnapshot::add(Rank rank, const Shared& source) {
  if (by_digest_.emplace(source->digest(), source).second) ranked_.emplace(rank, source);
}

AllowlistSnapshot::Shared AllowlistSnapshot::find(const std::string& digest, const std::string& kernel) const {
  const auto found = by_digest_.find(digest);
  return found == by_digest_.end() || has_name(found->second->withdrawn(), kernel) ? nullptr : found->second;
}

bool AllowlistSnapshot::owner_has(const std::string& name) const {
  return std::any_of(ranked_.begin(), ranked_.upper_bound(Rank::owner),
                     [&](const auto& entry) { return has_kernel(*entry.second, name); });
}

AllowlistSnapshot::Matches AllowlistSnapshot::with_kernel(const std::string& name, BuildCache& builds,
                                                          const wire::Device& device) const {
  Matches matches;
  Rank last = Rank::published_text;
  for (const auto& [rank, source] : ranked_) {
    if (rank > last) break;
    if (!may_have_kernel(*source, name, builds)) continue;
    if (source->kernels().empty()) {
      const auto program = build_for(builds, *source, device).program;
      if (!program) matches.broken = source;
      if (!program || find_kernel(*program, name) == nullptr) continue;
    }
    matches.certain.push_back(source);
    last = rank;
  }
  return matches;
}

std::string AllowlistSnapshot::reason_for(const wire::ProgramRef& wanted) const {
  if (!damage_.empty()) return "; " + damage_;
  if (ranked_.empty()) return "; the allowlist is empty";
  std::vector<std::string> names;
  for (const auto& [rank, source] : ranked_) {
    for (const auto& name : source->kernels()) {
      if (has_name(source->withdrawn(), name)) continue;
      if (name == wanted.kernel())
        return fmt::format("; the one allowed has another text, includes or options ({})", describe(*source));
      names.push_back(name);
    }
    if (source->kernels().empty()) names.push_back(std::filesystem::path(source->source().name()).stem());
  }
  return wanted.digest().empty() && !is_shipped_kernel(wanted.kernel()) ? suggestion(wanted.kernel(), names) : "";
}

Error AllowlistSnapshot::refusal(const wire::ProgramRef& wanted, const BuildCache& builds) const {
  const bool by_name = wanted.digest().empty();
  auto subject = wanted.kernel().empty() ? "the source" : fmt::format("kernel \"{}\"", printable(wanted.kernel()));
  if (!by_name) subject += " with digest " + short_digest(wanted.digest());

  std::string command = "FILE.cl";
  if (is_inert_hint(wanted.allow_hint())) {
    command = wanted.allow_hint();
  } else if (is_shipped_kernel(wanted.kernel())) {
    command = "--builtin";
  }
  const bool published = std::ranges::any_of(unaccepted_, [&](const auto& entry) {
    if (!by_name) return entry.second->digest() == wanted.digest();
    return entry.first != Rank::by_digest_only && may_have_kernel(*entry.second, wanted.kernel(), builds);
  });
  return {ErrorKind::not_allowed,
          fmt::format("{} is not allowed{}\nThe worker's owner can allow it with:\n  clpool allow {}{}", subject,
                      reason_for(wanted), command,
                      published ? "\nor take what authors publish with:\n  clpool allow --from-authors" : "")};
}

bool has_kernel(const wire::AllowedSource& source, const std::string& name) {
  return has_name(source.kernels(), name) && !has_name(source.withdrawn(), name);
}

std::string describe(const wire::AllowedSource& source) {
  auto text = source.source().name();
  for (const auto& option : source.source().options()) text += ' ' + shell_word(option);
  if (!source.author().empty()) text += " from " + source.author();
  return fmt::format("{}, digest {}", printable(text), source.digest());
}

}  // namespace clpool
