#include "daemon/sessions/lane_service.hpp"

#include "common/transport/chunks.hpp"

namespace clpool {
namespace {

/// False if the chunk is to come again.
bool receive_upload(ChunkReceiver& receiver, const ChunkHeader& header, std::span<std::byte> chunk,
                    const LaneContext& context) {
  if (header.content == ChunkHeader::cached) {
    return receiver.receive_cached([&](Fingerprint name, const std::string& digest) {
      return context.cache.read_chunk(context.peer, name, digest, chunk);
    });
  }
  if (header.content != ChunkHeader::named) {
    receiver.receive_whole(header, chunk);
  } else {
    if (!receiver.receive_named(chunk, [&](auto names) { return context.pages.recall(names, chunk); })) return false;
    // The program holds on to its bytes, as one does that maps a buffer again and again.
    context.questions.reset();
  }
  if (header.flags == 0 || chunk.empty()) return true;
  const auto pages = page_fingerprints(chunk);
  if ((header.flags & ChunkHeader::remember) != 0) context.pages.add(chunk, pages);
  if ((header.flags & ChunkHeader::keep) != 0)
    context.cache.keep_chunk(context.peer, chunk_fingerprint(pages), chunk, context.gauge.is_slow());
  return true;
}

/// The client keeps no copies, but pages that the session has moved before may still be where the chunk is to go.
bool send_changes(ChunkSender& sender, const OutgoingChunk& chunk, const std::vector<Fingerprint>& pages,
                  const LaneContext& context) {
  if (!context.gauge.is_slow() || !is_worth_naming(context.pages.only_recent(pages)) || !context.questions.may_ask())
    return false;
  auto names = sender.ask_for_pages(chunk);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] != pages[i]) names[i] = unnamed_page;
  }
  const bool done = is_worth_naming(names) && sender.send_named(chunk, names);
  done ? context.questions.reset() : context.questions.note_useless();
  return done;
}

void send_download(ChunkSender& sender, const OutgoingChunk& chunk, const LaneContext& context) {
  if (chunk.flags == 0 || all_zeros(chunk.bytes)) return sender.send_whole(chunk);
  const auto pages = page_fingerprints(chunk.bytes);
  if (!send_changes(sender, chunk, pages, context)) sender.send_whole(chunk);
  context.pages.add(chunk.bytes, pages);
}

}  // namespace

void serve_uploads(TlsStream& lane, const LaneContext& context) {
  ChunkReceiver receiver(lane, context.gauge);
  for (;;) {
    const ChunkHeader header = receiver.receive_header();
    const auto fill = [&](std::span<std::byte> chunk) { return receive_upload(receiver, header, chunk, context); };
    if (!context.executor.put_upload(header.number, header.length, fill)) return;
    if ((header.flags & ChunkHeader::remember) != 0) context.pages.grow_ahead();
  }
}

void serve_downloads(TlsStream& lane, const LaneContext& context) {
  ChunkSender sender(lane, context.gauge);
  const auto send = [&](std::uint64_t number, std::span<const std::byte> bytes) {
    send_download(sender, {number, bytes, sender.remember_flag()}, context);
  };
  while (context.executor.take_download(send)) {
  }
}

}  // namespace clpool
