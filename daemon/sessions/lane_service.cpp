#include "daemon/sessions/lane_service.hpp"

#include "common/transport/chunks.hpp"

namespace clpool {
namespace {

class UploadReader {
 public:
  UploadReader(TlsStream& lane, const LaneContext& context)
      : lane_(lane), context_(context), receiver_(lane, context.gauge) {}

  bool take_next() {
    const ChunkHeader header = receiver_.receive_header();
    return context_.executor.put_upload(header.number, header.length,
                                        [&](std::span<std::byte> chunk) { return fill(header, chunk); });
  }

 private:
  bool fill(const ChunkHeader& header, std::span<std::byte> chunk) {
    if (header.content == ChunkHeader::cached || header.content == ChunkHeader::recent) {
      std::string digest(content_hash_bytes, '\0');
      lane_.read(std::as_writable_bytes(std::span(digest)), never);
      const bool found = header.content == ChunkHeader::cached ? from_cache(digest, chunk) : from_recent(digest, chunk);
      lane_.write(object_bytes(static_cast<std::uint8_t>(found)), never);
      if (!found) return false;
    } else {
      receiver_.receive(header, chunk);
    }
    if (header.flags == 0 || chunk.empty()) return true;
    const auto pages = page_fingerprints(chunk);
    if ((header.flags & ChunkHeader::remember) != 0) context_.pages.add(chunk, pages);
    if ((header.flags & ChunkHeader::keep) != 0)
      context_.cache.keep_chunk(context_.peer, chunk_fingerprint(pages), chunk, context_.gauge.is_slow());
    return true;
  }

  bool from_cache(const std::string& digest, std::span<std::byte> chunk) {
    Fingerprint name = 0;
    lane_.read(writable_object_bytes(name), never);
    return context_.cache.read_chunk(context_.peer, name, digest, chunk);
  }

  bool from_recent(const std::string& digest, std::span<std::byte> chunk) {
    std::vector<Fingerprint> names(page_count(chunk.size()));
    lane_.read(std::as_writable_bytes(std::span(names)), never);
    std::vector<std::span<std::byte>> gaps;
    std::size_t gap_bytes = 0;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] == unnamed_page) gap_bytes += gaps.emplace_back(page_at(chunk, i)).size();
    }
    auto sent = unnamed_.take(gap_bytes);
    receiver_.receive_fragments(sent);
    for (const auto gap : gaps) {
      std::ranges::copy(sent.first(gap.size()), gap.begin());
      sent = sent.subspan(gap.size());
    }
    return context_.pages.recall(names, chunk) && chunk_digest(chunk) == digest;
  }

  TlsStream& lane_;
  const LaneContext& context_;
  ChunkReceiver receiver_;
  ScratchBytes unnamed_;
};

}  // namespace

void serve_uploads(TlsStream& lane, const LaneContext& context) {
  UploadReader reader(lane, context);
  while (reader.take_next()) {
  }
}

void serve_downloads(TlsStream& lane, const LaneContext& context) {
  ChunkSender sender(lane, context.gauge);
  const auto send = [&](std::uint64_t number, std::span<const std::byte> chunk) {
    // A program that maps a buffer sends most of these bytes back.
    const std::uint16_t flags = sender.remember_flag();
    if (sender.send(number, chunk, flags) > 0 && flags != 0) context.pages.add(chunk, page_fingerprints(chunk));
  };
  while (context.executor.take_download(send)) {
  }
}

}  // namespace clpool
