#include "coordinator/client/reuse.hpp"

#include "common/base/fail.hpp"

namespace clpool::client {

void Reuse::set_cached(std::span<const std::uint32_t> chunks) {
  const std::lock_guard lock(mutex_);
  cached_ = {chunks.begin(), chunks.end()};
}

bool Reuse::is_cached(Fingerprint chunk) const {
  const std::lock_guard lock(mutex_);
  return cached_.contains(static_cast<std::uint32_t>(chunk));
}

void Reuse::add_recent(std::span<const Fingerprint> pages) {
  const std::lock_guard lock(mutex_);
  for (const Fingerprint page : pages) recent_.touch(page, max_recent_pages);
}

std::vector<Fingerprint> Reuse::only_recent(std::vector<Fingerprint> pages) const {
  const std::lock_guard lock(mutex_);
  return recent_.only_recent(std::move(pages));
}

void Reuse::upload(ChunkSender& sender, std::uint64_t number, std::span<const std::byte> bytes, bool lasting) {
  OutgoingChunk chunk{number, bytes, sender.remember_flag()};
  if (lasting) chunk.flags |= ChunkHeader::keep;
  if (chunk.flags == 0 || all_zeros(bytes)) return sender.send_whole(chunk);

  const auto pages = page_fingerprints(bytes);
  if (const Fingerprint name = chunk_fingerprint(pages); is_cached(name) && sender.send_cached(chunk, name)) return;
  const auto names = only_recent(pages);
  if (!gauge_.is_slow() || !is_worth_naming(names) || !sender.send_named(chunk, names)) sender.send_whole(chunk);
  if ((chunk.flags & ChunkHeader::remember) != 0) add_recent(pages);
}

bool Reuse::try_download(ChunkReceiver& receiver, const ChunkHeader& header, std::span<std::byte> into) const {
  if (header.content == ChunkHeader::named) return receiver.receive_named(into, [](auto) { return true; });
  if (header.content == ChunkHeader::question) {
    // The memory may hold anything of the program's, so the worker hears only of pages that it has seen.
    receiver.answer_question(only_recent(page_fingerprints(into)));
    return false;
  }
  receiver.receive_whole(header, into);
  return true;
}

void Reuse::download(ChunkReceiver& receiver, ChunkHeader header, std::span<std::byte> into) {
  for (const std::uint64_t number = header.number; !try_download(receiver, header, into);) {
    header = receiver.receive_header();
    if (header.number != number || header.length != into.size())
      fail(ErrorKind::protocol, "the worker left a chunk unfinished");
  }
  if ((header.flags & ChunkHeader::remember) != 0) add_recent(page_fingerprints(into));
}

}  // namespace clpool::client
