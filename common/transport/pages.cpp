#include "common/transport/pages.hpp"

#include <array>
#include <utility>

#include "common/transport/content_digest.hpp"

namespace clpool {
namespace {

std::uint64_t folded_product(std::uint64_t a, std::uint64_t b) {
  const auto product = static_cast<__uint128_t>(a) * b;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

/// Four chains of multiplications, which run at the speed of memory. The cache's files are named by it.
Fingerprint fingerprint_of(std::span<const std::byte> bytes) {
  // The first digits of pi.
  constexpr std::array<std::uint64_t, 4> keys{0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0,
                                              0x082efa98ec4e6c89};
  std::array<std::uint64_t, 4> chains{keys[1], keys[2], keys[3], keys[0]};
  using Stripe = std::array<std::uint64_t, 8>;
  const auto absorb = [&](const std::byte* from, std::size_t size) {
    Stripe words{};
    std::memcpy(words.data(), from, size);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 4; ++i)
      chains[i] = folded_product(words[2 * i] ^ keys[i], words[2 * i + 1] ^ chains[i]);
  };
  std::uint64_t hash = bytes.size();
  for (; bytes.size() >= sizeof(Stripe); bytes = bytes.subspan(sizeof(Stripe))) absorb(bytes.data(), sizeof(Stripe));
  if (!bytes.empty()) absorb(bytes.data(), bytes.size());
  for (const std::uint64_t chain : chains) hash = folded_product(hash ^ keys[0], chain ^ keys[2]);
  return hash;
}

}  // namespace

std::vector<Fingerprint> page_fingerprints(std::span<const std::byte> chunk) {
  std::vector<Fingerprint> pages(page_count(chunk.size()));
  for (std::size_t i = 0; i < pages.size(); ++i) {
    const auto page = page_at(chunk, i);
    pages[i] = all_zeros(page) ? unnamed_page : fingerprint_of(page);
  }
  return pages;
}

Fingerprint chunk_fingerprint(std::span<const Fingerprint> pages) { return fingerprint_of(std::as_bytes(pages)); }

bool is_worth_naming(std::span<const Fingerprint> names) {
  return std::ranges::count(names, unnamed_page) <= std::ssize(names) * 3 / 4;
}

std::string chunk_digest(std::span<const std::byte> chunk) { return sha256(parcel_hashes(chunk)); }

std::optional<std::uint32_t> RecentPages::find(Fingerprint page) const {
  const auto found = places_.find(page);
  return found != places_.end() ? std::optional(found->second->place) : std::nullopt;
}

std::vector<Fingerprint> RecentPages::only_recent(std::vector<Fingerprint> pages) const {
  std::ranges::replace_if(pages, [&](Fingerprint page) { return !places_.contains(page); }, unnamed_page);
  return pages;
}

std::optional<std::uint32_t> RecentPages::touch(Fingerprint page, std::uint32_t capacity) {
  if (page == unnamed_page || capacity == 0) return {};
  if (const auto found = places_.find(page); found != places_.end()) {
    by_age_.splice(by_age_.end(), by_age_, found->second);
    return {};
  }
  if (size() < capacity) {
    by_age_.push_back({page, size()});
  } else {
    by_age_.splice(by_age_.end(), by_age_, by_age_.begin());
    places_.erase(std::exchange(by_age_.back().page, page));
  }
  places_.emplace(page, std::prev(by_age_.end()));
  return by_age_.back().place;
}

}  // namespace clpool
