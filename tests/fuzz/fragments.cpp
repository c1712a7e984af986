// A packed frame, as either end unpacks it.

#include <clpool/error.hpp>

#include "common/transport/flow.hpp"
#include "common/transport/framed.hpp"
#include "tests/fuzz/targets.hpp"

namespace clpool::fuzz {
namespace {

std::string packed_frame(std::span<const std::byte> payload) {
  const FrameHeader header{0, static_cast<std::uint32_t>(payload.size()) | packed_payload_bit};
  std::string frame(as_text(object_bytes(header)));
  for (Packer packer; !payload.empty();) {
    const Fragment fragment = packer.next_fragment(payload);
    frame.append(as_text(object_bytes(fragment.header))).append(as_text(fragment.body));
    payload = payload.subspan(fragment.header.size);
  }
  return frame;
}

void take_fragments(std::string_view input) {
  const auto frame = first_frame(std::as_bytes(std::span(input)), window_bytes);
  if (!frame || !frame->packed) throw Error(ErrorKind::protocol, "no packed frame");
  require(frame->payload_size <= window_bytes, "a payload stays within the limit once it is unpacked");
  constexpr std::size_t margin = 64;
  const auto unpack_over = [&](std::byte stale) {
    std::vector<std::byte> memory(frame->payload_size + 2 * margin, stale);
    const auto payload = std::span(memory).subspan(margin, frame->payload_size);
    Unpacker().unpack_all(frame->payload, payload);
    std::vector<std::byte> unpacked(payload.begin(), payload.end());
    std::ranges::fill(payload, stale);
    require(memory == std::vector(memory.size(), stale), "unpacking keeps to its range");
    return unpacked;
  };
  require(unpack_over(std::byte{1}) == unpack_over(std::byte{2}), "unpacking leaves no byte as it was");
}

/// Numbers of one width that rise at their own rates in a few channels, so that the seeds need many filters.
std::vector<std::string> fragment_seeds() {
  std::vector<std::string> seeds;
  for (const std::size_t width : {1, 2, 4, 8}) {
    for (const std::uint64_t channels : {1, 3, 4}) {
      std::string payload;
      for (std::uint64_t i = 0; payload.size() < 2500; ++i)
        payload += as_text(object_bytes(i / channels * (i % channels * 74 + 3) + i * i % 3).first(width));
      seeds.push_back(packed_frame(std::as_bytes(std::span(payload += "end"))));
    }
  }
  seeds.push_back(packed_frame(std::vector(max_fragment + 9, std::byte{7})));
  return seeds;
}

std::string flip_a_bit(std::string input, std::mt19937_64& random) {
  const auto bytes = std::as_writable_bytes(std::span(input));
  if (!bytes.empty()) bytes[random() % bytes.size()] ^= std::byte{1} << random() % 8;
  return input;
}

}  // namespace

Target fragments_target() { return {"fragments", fragment_seeds(), take_fragments, flip_a_bit}; }

}  // namespace clpool::fuzz
