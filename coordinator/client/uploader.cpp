#include "coordinator/client/uploader.hpp"

#include <algorithm>

namespace clpool::client {

void HeldByWorker::set_cached(std::span<const std::uint32_t> chunks) {
  const std::lock_guard lock(mutex_);
  cached_ = {chunks.begin(), chunks.end()};
}

bool HeldByWorker::has_cached(Fingerprint chunk) const {
  const std::lock_guard lock(mutex_);
  return cached_.contains(static_cast<std::uint32_t>(chunk));
}

void HeldByWorker::add_recent(std::span<const Fingerprint> pages) {
  const std::lock_guard lock(mutex_);
  for (const Fingerprint page : pages) recent_.touch(page, max_recent_pages);
}

std::vector<Fingerprint> HeldByWorker::only_recent(std::vector<Fingerprint> pages) const {
  const std::lock_guard lock(mutex_);
  std::ranges::replace_if(pages, [&](Fingerprint page) { return !recent_.find(page); }, unnamed_page);
  return pages;
}

std::uint64_t Uploader::send(std::uint64_t number, std::span<const std::byte> bytes, bool lasting) {
  const std::uint16_t flags = sender_.remember_flag() | (lasting ? ChunkHeader::keep : 0);
  if (flags == 0 || all_zeros(bytes)) return sender_.send(number, bytes, 0);

  const ChunkHeader header{.number = number, .length = static_cast<std::uint32_t>(bytes.size()), .flags = flags};
  const auto pages = page_fingerprints(bytes);
  const Fingerprint chunk = chunk_fingerprint(pages);
  sent_ = 0;
  if (held_.has_cached(chunk) && send_as_cached(header, bytes, chunk)) return sent_;
  if (!gauge_.is_slow() || !send_as_recent(header, bytes, held_.only_recent(pages)))
    sent_ += sender_.send(number, bytes, flags);
  if ((flags & ChunkHeader::remember) != 0) held_.add_recent(pages);
  return sent_;
}

void Uploader::queue_names(const ChunkHeader& header, std::span<const std::byte> bytes,
                           std::span<const Fingerprint> names) {
  const std::string digest = chunk_digest(bytes);
  lane_.queue(object_bytes(header));
  lane_.queue(std::as_bytes(std::span(digest)));
  lane_.queue(std::as_bytes(names));
  sent_ += digest.size() + names.size_bytes();
}

bool Uploader::await_answer() {
  std::uint8_t has_it = 0;
  lane_.read(writable_object_bytes(has_it), never);
  return has_it == 1;
}

bool Uploader::send_as_cached(ChunkHeader header, std::span<const std::byte> bytes, Fingerprint chunk) {
  header.content = ChunkHeader::cached;
  header.flags = 0;
  queue_names(header, bytes, {&chunk, 1});
  return await_answer();
}

bool Uploader::send_as_recent(ChunkHeader header, std::span<const std::byte> bytes,
                              std::span<const Fingerprint> names) {
  // For fewer names, the digest and the wait for the answer would cost more than they save.
  if (std::ranges::count(names, unnamed_page) > std::ssize(names) * 3 / 4) return false;
  header.content = ChunkHeader::recent;
  queue_names(header, bytes, names);
  unnamed_.clear();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == unnamed_page) unnamed_.append_range(page_at(bytes, i));
  }
  sent_ += sender_.send_fragments(unnamed_);
  return await_answer();
}

}  // namespace clpool::client
