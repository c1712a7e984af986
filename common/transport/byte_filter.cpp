#include "common/transport/byte_filter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

/// `Distance` is how many integers back the predecessor is, such as 3 for RGB pixels. 0 takes no differences.
template <class Word, std::size_t Distance>
struct FilterLoops {
  static constexpr std::size_t width = sizeof(Word);

  static Word word_at(const std::byte* bytes, std::size_t index) {
    Word word = 0;
    std::memcpy(&word, bytes + index * width, width);
    return word;
  }

  // The sign goes to the lowest bit, so that a small negative difference leaves the high planes zero too.
  static Word fold_sign(Word word) { return static_cast<Word>(word << 1U ^ -(word >> (8 * width - 1))); }
  static Word unfold_sign(Word word) { return static_cast<Word>(word >> 1U ^ -(word & 1U)); }

  static void apply(const std::byte* __restrict from, std::byte* __restrict to, std::size_t words) {
    const auto spread = [&](std::size_t i, Word word) {
      if (Distance > 0 && width > 1) word = fold_sign(word);
#pragma GCC unroll 8
      for (std::size_t plane = 0; plane < width; ++plane) to[plane * words + i] = std::byte(word >> 8 * plane);
    };
    const std::size_t alone = Distance > 0 ? std::min(Distance, words) : words;
#pragma GCC ivdep
    for (std::size_t i = 0; i < alone; ++i) spread(i, word_at(from, i));
#pragma GCC ivdep
    for (std::size_t i = alone; i < words; ++i) spread(i, word_at(from, i) - word_at(from, i - Distance));
  }

  static void undo(const std::byte* __restrict from, std::byte* __restrict to, std::size_t words) {
    for (std::size_t i = 0; i < words; ++i) {
      Word word = 0;
#pragma GCC unroll 8
      for (std::size_t plane = 0; plane < width; ++plane) word |= Word(from[plane * words + i]) << 8 * plane;
      if (Distance > 0 && width > 1) word = unfold_sign(word);
      std::memcpy(to + i * width, &word, width);
    }
    if constexpr (Distance > 0) add_up(to, words);
  }

  static void add_up(std::byte* bytes, std::size_t words) {
    std::array<Word, Distance> sums{};
    for (std::size_t first = 0; first < words; first += Distance) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Distance; ++i) {
        if (first + i == words) return;
        const Word sum = sums[i] += word_at(bytes, first + i);
        std::memcpy(bytes + (first + i) * width, &sum, width);
      }
    }
  }
};

struct FilterKind {
  using Loop = void (*)(const std::byte*, std::byte*, std::size_t words);
  std::size_t width;
  Loop apply;
  Loop undo;

  void run(Loop loop, std::span<const std::byte> from, std::span<std::byte> to) const {
    loop(from.data(), to.data(), from.size() / width);
    std::ranges::copy(from.last(from.size() % width), to.last(from.size() % width).begin());
  }
};

template <class Word, std::size_t Distance>
constexpr FilterKind filter_kind{sizeof(Word), FilterLoops<Word, Distance>::apply, FilterLoops<Word, Distance>::undo};

/// Their order is part of the protocol.
constexpr std::array<FilterKind, ByteFilter::count> filter_kinds{
    filter_kind<std::uint8_t, 0>,  filter_kind<std::uint8_t, 1>,  filter_kind<std::uint8_t, 2>,
    filter_kind<std::uint8_t, 3>,  filter_kind<std::uint8_t, 4>,  filter_kind<std::uint16_t, 0>,
    filter_kind<std::uint16_t, 1>, filter_kind<std::uint16_t, 3>, filter_kind<std::uint16_t, 4>,
    filter_kind<std::uint32_t, 0>, filter_kind<std::uint32_t, 1>, filter_kind<std::uint32_t, 2>,
    filter_kind<std::uint32_t, 3>, filter_kind<std::uint32_t, 4>, filter_kind<std::uint64_t, 0>,
    filter_kind<std::uint64_t, 1>};

constexpr std::size_t filter_sample_runs = 3;
/// Whole elements and pixels for every filter.
constexpr std::size_t filter_sample_run = 16 * 48;
constexpr std::size_t filter_sample_bytes = filter_sample_runs * filter_sample_run;

/// The bits that an entropy coder would need for the bytes of a sample.
float entropy_bits(std::span<const std::byte> bytes) {
  static const auto n_log_n = [] {
    std::array<float, filter_sample_bytes + 1> table{};
    for (std::size_t n = 2; n < table.size(); ++n) table[n] = static_cast<float>(n) * std::log2(static_cast<float>(n));
    return table;
  }();
  // A small sample looks more orderly than its source, by about this much for each value that occurs in it.
  constexpr float bias = 1.2F;
  std::array<std::uint16_t, 256> counts{};
  for (const std::byte byte : bytes) ++counts[std::to_integer<std::size_t>(byte)];
  float bits = n_log_n[bytes.size()];
  for (const std::uint16_t count : counts) bits += (count > 0 ? bias : 0) - n_log_n[count];
  return bits;
}

}  // namespace

ByteFilter::ByteFilter(std::uint8_t number) : number_(number) {
  if (number >= count) fail(ErrorKind::protocol, "packed bytes name an unknown filter");
}

ByteFilter ByteFilter::best_for(std::span<const std::byte> bytes) {
  if (bytes.size() < filter_sample_bytes) return {};
  std::array<std::byte, filter_sample_bytes> sample{};
  const std::size_t share = bytes.size() / filter_sample_run / filter_sample_runs;
  for (std::size_t run = 0; run < filter_sample_runs; ++run) {
    std::ranges::copy(bytes.subspan((run * share + share / 2) * filter_sample_run, filter_sample_run),
                      sample.begin() + run * filter_sample_run);
  }
  // The simpler filters come first, and a later one has to be clearly better.
  constexpr float margin = 0.985F;
  ByteFilter best;
  float least = std::numeric_limits<float>::max();
  std::array<std::byte, filter_sample_bytes> filtered{};
  for (std::uint8_t number = 0; number < count; ++number) {
    const ByteFilter filter(number);
    filter.apply(sample, filtered);
    float bits = 0;
    for (std::size_t i = 0; i < filter.planes(); ++i) bits += entropy_bits(filter.plane(filtered, i));
    if (bits >= least * margin) continue;
    least = bits;
    best = filter;
  }
  return best;
}

std::size_t ByteFilter::planes() const { return filter_kinds[number_].width; }

std::span<std::byte> ByteFilter::plane(std::span<std::byte> filtered, std::size_t index) const {
  const std::size_t words = filtered.size() / planes();
  return filtered.subspan(index * words, index + 1 < planes() ? words : std::dynamic_extent);
}

void ByteFilter::apply(std::span<const std::byte> from, std::span<std::byte> to) const {
  filter_kinds[number_].run(filter_kinds[number_].apply, from, to);
}

void ByteFilter::undo(std::span<const std::byte> from, std::span<std::byte> to) const {
  filter_kinds[number_].run(filter_kinds[number_].undo, from, to);
}

}  // namespace clpool
