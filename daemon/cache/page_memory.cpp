#include "daemon/cache/page_memory.hpp"

#include <algorithm>

namespace clpool {

PageMemory::~PageMemory() { budget_.bytes_left += std::ssize(slabs_) * std::int64_t{sizeof(Slab)}; }

void PageMemory::try_to_grow() {
  // No session takes more than it leaves, so that the first few cannot starve the rest.
  const std::int64_t size = sizeof(Slab);
  if (capacity() == max_recent_pages || budget_.bytes_left < (std::ssize(slabs_) + 2) * size) return;
  // Zeroed, as a client may name a short page in the place of a whole one, and learn from the digest what follows it.
  slabs_.push_back(std::make_unique<Slab>());
  budget_.bytes_left -= size;
}

void PageMemory::add(std::span<const std::byte> chunk, std::span<const Fingerprint> pages) {
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < pages.size(); ++i) {
    if (recent_.size() == capacity()) try_to_grow();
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
