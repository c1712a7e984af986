#include "daemon/cache/page_memory.hpp"

#include <algorithm>

namespace clpool {

PageMemory::~PageMemory() { budget_.bytes_left += std::ssize(slabs_) * std::int64_t{sizeof(Slab)}; }

bool PageMemory::should_grow(std::size_t pages) const {
  // No session takes more than it leaves, so that the first few cannot starve the rest.
  return capacity() - recent_.size() < pages && capacity() < max_recent_pages &&
         budget_.bytes_left >= (std::ssize(slabs_) + 2) * std::int64_t{sizeof(Slab)};
}

void PageMemory::add_slab(std::unique_ptr<Slab> slab) {
  slabs_.push_back(std::move(slab));
  budget_.bytes_left -= sizeof(Slab);
}

void PageMemory::grow_ahead() {
  constexpr std::size_t spare_pages = 4 * pages_per_slab;
  std::unique_lock lock(mutex_);
  if (!should_grow(spare_pages)) return;
  lock.unlock();
  auto slab = std::make_unique<Slab>();
  lock.lock();
  if (should_grow(spare_pages)) add_slab(std::move(slab));
}

void PageMemory::add(std::span<const std::byte> chunk, std::span<const Fingerprint> pages) {
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < pages.size(); ++i) {
    if (should_grow(1)) add_slab(std::make_unique<Slab>());
    if (const auto place = recent_.touch(pages[i], capacity())) std::ranges::copy(page_at(chunk, i), bytes_at(*place));
  }
}

std::vector<Fingerprint> PageMemory::only_recent(std::vector<Fingerprint> pages) {
  const std::lock_guard lock(mutex_);
  return recent_.only_recent(std::move(pages));
}

bool PageMemory::recall(std::span<const Fingerprint> names, std::span<std::byte> chunk) {
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == unnamed_page) continue;
    const auto place = recent_.find(names[i]);
    if (!place) return false;
    const auto page = page_at(chunk, i);
    std::copy_n(bytes_at(*place), page.size(), page.begin());
  }
  return true;
}

}  // namespace clpool
