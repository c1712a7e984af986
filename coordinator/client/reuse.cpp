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

void Reuse::download(ChunkReceiver& receiver, ChunkHeader header, std::span<std::byte> into) {
  const auto next_header = [&, number = header.number] {
    header = receiver.receive_header();
    if (header.number != number || header.length != into.size())
      fail(ErrorKind::protocol, "the worker left a chunk unfinished");
  };
  bool done = false;
  if (header.content == ChunkHeader::question) {
    // The memory may hold anything of the program's, so the worker hears only of pages that it has seen. It may leave
    // out no others, or the verdict on its digest would confirm a guess at them.
    const auto offered = only_recent(page_fingerprints(into));
    receiver.answer_question(offered);
    next_header();
    if (header.content == ChunkHeader::named) {
      const auto was_offered = [](Fingerprint name, Fingerprint offer) {
        return name == unnamed_page || name == offer;
      };
      done = receiver.receive_named(into, [&](auto names) { return std::ranges::equal(names, offered, was_offered); });
      if (!done) next_header();
    }
  }
  if (!done) receiver.receive_whole(header, into);
  if ((header.flags & ChunkHeader::remember) != 0) add_recent(page_fingerprints(into));
}

}  // namespace clpool::client
