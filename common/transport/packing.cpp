#include "common/transport/packing.hpp"

#include <zstd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>
#include <utility>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

constexpr std::size_t bytes_per_filter_choice = 1U << 20U;

[[noreturn]] void fail_unpacking() { fail(ErrorKind::protocol, "malformed packed bytes"); }

std::span<const std::byte> take_bytes(std::span<const std::byte>& input, std::size_t size) {
  if (size > input.size()) fail_unpacking();
  return std::exchange(input, input.subspan(size)).first(size);
}

template <class T>
T take_value(std::span<const std::byte>& input) {
  T value{};
  std::memcpy(&value, take_bytes(input, sizeof value).data(), sizeof value);
  return value;
}

ZSTD_CCtx* new_compressor() {
  ZSTD_CCtx* context = ZSTD_createCCtx();
  if (context == nullptr) throw std::bad_alloc();
  // In noisy numbers, short matches are chance: they cost time, and more bits than the entropy coder would spend.
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 7);
  ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 10);
  return context;
}

}  // namespace

void FragmentHeader::check(std::size_t room) const {
  if (size < std::min(room, min_fragment) || size > std::min(room, max_fragment) || body_size > size) fail_unpacking();
}

Fragment plain_fragment(std::span<const std::byte> rest, std::size_t most) {
  const auto size = static_cast<std::uint32_t>(std::min(rest.size(), most));
  return {{size, size}, rest.first(size)};
}

void Packer::Free::operator()(ZSTD_CCtx* context) const { ZSTD_freeCCtx(context); }
void Unpacker::Free::operator()(ZSTD_DCtx* context) const { ZSTD_freeDCtx(context); }

void Packer::start_transfer(std::size_t size) {
  at_start_ = true;
  // For less, a new choice would take longer than it can save.
  if (size < max_fragment) return;
  until_choice_ = 0;
  // If the bytes are likely to be random again, one fragment keeps the link busy while the next is tried.
  plain_left_ = std::min(plain_left_, min_fragment);
}

std::span<const std::byte> Packer::compress(std::span<const std::byte> fragment) {
  if (!context_) context_.reset(new_compressor());
  const auto filtered = filtered_.take(fragment.size());
  filter_.apply(fragment, filtered);
  const auto body = body_.take(1 + ZSTD_compressBound(fragment.size()) + filter_.planes() * sizeof(std::uint32_t));
  body[0] = std::byte{filter_.number()};
  std::size_t used = 1;
  for (std::size_t i = 0; i < filter_.planes(); ++i) {
    const auto plane = filter_.plane(filtered, i);
    const auto room = body.subspan(used + sizeof(std::uint32_t));
    std::size_t size = ZSTD_compress2(context_.get(), room.data(), room.size(), plane.data(), plane.size());
    if (ZSTD_isError(size) != 0 || size >= plane.size()) {
      std::ranges::copy(plane, room.begin());
      size = plane.size();
    }
    std::ranges::copy(object_bytes(static_cast<std::uint32_t>(size)), body.subspan(used).begin());
    used += sizeof(std::uint32_t) + size;
  }
  return body.first(used);
}

Fragment Packer::next_fragment(std::span<const std::byte> rest) {
  constexpr double worthwhile_ratio = 0.97;
  constexpr double telling_change = 0.15;
  // The link is idle until it has the first fragment, so that is small.
  const Fragment plain = plain_fragment(rest, std::exchange(at_start_, false) ? min_fragment : max_fragment);
  const std::size_t size = plain.body.size();
  if (plain_left_ > 0) {
    plain_left_ -= std::min(plain_left_, size);
    return plain;
  }
  const bool chooses = until_choice_ == 0;
  if (chooses) {
    filter_ = ByteFilter::best_for(plain_fragment(rest).body);
    until_choice_ = bytes_per_filter_choice;
  }
  until_choice_ -= std::min(until_choice_, size);
  const auto body = compress(plain.body);
  const double ratio = static_cast<double>(body.size()) / static_cast<double>(size);
  if (chooses) first_ratio_ = ratio;
  if (std::abs(ratio - first_ratio_) > telling_change) until_choice_ = 0;
  if (ratio < worthwhile_ratio) return {{plain.header.size, static_cast<std::uint32_t>(body.size())}, body};
  if (chooses && size >= min_fragment) plain_left_ = bytes_per_filter_choice / 2;
  until_choice_ = 0;
  return plain;
}

void Unpacker::decompress(std::span<const std::byte> frame, std::span<std::byte> plane) {
  // Exactly one frame of today's format, so that a peer cannot reach zstd's decoders for older ones.
  auto start = frame;
  if (take_value<std::uint32_t>(start) != ZSTD_MAGICNUMBER ||
      ZSTD_findFrameCompressedSize(frame.data(), frame.size()) != frame.size()) {
    fail_unpacking();
  }
  if (!context_) context_.reset(ZSTD_createDCtx());
  if (!context_) throw std::bad_alloc();
  // This call allocates nothing, whatever sizes the frame claims.
  if (ZSTD_decompressDCtx(context_.get(), plane.data(), plane.size(), frame.data(), frame.size()) != plane.size())
    fail_unpacking();
}

void Unpacker::unpack(std::span<const std::byte> body, std::span<std::byte> fragment) {
  if (body.size() == fragment.size()) return void(std::ranges::copy(body, fragment.begin()));
  const ByteFilter filter(take_value<std::uint8_t>(body));
  const auto filtered = filtered_.take(fragment.size());
  for (std::size_t i = 0; i < filter.planes(); ++i) {
    const auto plane = filter.plane(filtered, i);
    const auto size = take_value<std::uint32_t>(body);
    const auto stored = take_bytes(body, size);
    size == plane.size() ? void(std::ranges::copy(stored, plane.begin())) : decompress(stored, plane);
  }
  if (!body.empty()) fail_unpacking();
  filter.undo(filtered, fragment);
}

void Unpacker::unpack_all(std::span<const std::byte> fragments, std::span<std::byte> into) {
  while (!into.empty()) {
    const auto header = take_value<FragmentHeader>(fragments);
    header.check(into.size());
    unpack(take_bytes(fragments, header.body_size), into.first(header.size));
    into = into.subspan(header.size);
  }
  if (!fragments.empty()) fail_unpacking();
}

}  // namespace clpool
