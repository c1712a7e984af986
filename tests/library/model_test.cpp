// Random lists, run on a device and on plain vectors.

#include <rapidcheck.h>

#include <cstring>
#include <random>

#include "tests/library/fixture.hpp"

namespace clpool::testing {
namespace {

using Bytes = std::vector<std::byte>;
using Offsets = std::vector<std::uint64_t>;

Offsets offsets_of(const Layout& layout, const Region& region) {
  Offsets offsets;
  for (std::uint64_t z = 0; z < region.slices; ++z) {
    for (std::uint64_t y = 0; y < region.rows; ++y) {
      for (std::uint64_t x = 0; x < region.row_bytes; ++x)
        offsets.push_back(layout.offset + z * layout.slice_pitch + y * layout.row_pitch + x);
    }
  }
  return offsets;
}

bool fits(const Offsets& offsets, const Bytes& bytes) { return offsets.back() < bytes.size(); }

bool apart(const Offsets& a, const Offsets& b) {
  return std::ranges::none_of(a, [&](std::uint64_t offset) { return std::ranges::binary_search(b, offset); });
}

void move_bytes(const Bytes& source, const Offsets& from, Bytes& target, const Offsets& to) {
  for (std::size_t i = 0; i < from.size(); ++i) target[to[i]] = source[from[i]];
}

/// Adds random commands to a list, and applies those that the rules permit to the model.
class RandomProgram {
 public:
  RandomProgram(const Fixture& fixture, std::uint64_t seed, std::uint64_t size)
      : fixture_(fixture), random_(seed), size_(size), add_(fixture.kernel("add")), list_(fixture.session.list()) {
    for (auto& buffer : buffers_) buffer = fixture.session.raw_buffer(size);
    model_.fill(Bytes(size));
    host_model_ = host_ = random_bytes(size);
  }

  void add_command() {
    const std::size_t a = below(buffers_.size());
    const std::size_t b = below(buffers_.size());
    const std::uint64_t kind = below(9);
    kind < 6 ? add_linear(kind, a, b) : add_rectangular(kind, a, b);
    if (below(4) == 0) fixture_.session.submit(list_);
  }

  void require_same_bytes() {
    fixture_.run(list_);
    RC_ASSERT(host_ == host_model_);
    for (std::size_t i = 0; i < buffers_.size(); ++i)
      RC_ASSERT(fixture_.contents(Buffer<std::byte>(buffers_.at(i))) == model_.at(i));
  }

 private:
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  Bytes random_bytes(std::uint64_t count) {
    Bytes bytes(count);
    for (auto& byte : bytes) byte = static_cast<std::byte>(random_());
    return bytes;
  }

  /// The library must take the command exactly if the model does.
  bool agree(bool valid, const std::function<void()>& add) {
    bool taken = true;
    try {
      add();
    } catch (const Error&) {
      taken = false;
    }
    RC_ASSERT(taken == valid);
    return valid;
  }

  void add_linear(std::uint64_t kind, std::size_t a, std::size_t b) {
    const std::uint64_t unit = below(3) == 0 ? 1 : 4;
    const std::uint64_t length = (below(size_ * 2 / 3) / unit + 1) * unit;
    const std::uint64_t at = below(size_ / 2) / unit * unit;
    const std::uint64_t other = below(size_ - length);
    const auto here = offsets_of({at}, {length});
    const auto there = offsets_of({other}, {length});
    const auto range = [&] { return buffers_.at(a).bytes(at, length); };
    const auto host = std::span(host_).subspan(other, length);
    Bytes& bytes = model_.at(a);
    const bool inside = fits(here, bytes);
    const auto repeat = [&](const Bytes& pattern) {
      for (std::uint64_t i = 0; i < length; ++i) bytes[at + i] = pattern[i % pattern.size()];
    };
    if (kind == 0 && agree(inside, [&] { list_.write(range(), host); })) move_bytes(host_model_, there, bytes, here);
    if (kind == 1 && agree(inside, [&] { list_.read(range(), host); })) move_bytes(bytes, here, host_model_, there);
    if (kind == 2 && agree(inside && (a != b || apart(here, there)),
                           [&] { list_.copy(range(), buffers_.at(b).bytes(other, length)); })) {
      move_bytes(bytes, here, model_.at(b), there);
    }
    if (kind == 3) {
      const auto pattern = random_bytes(1U << below(4));
      if (agree(inside && (at | length) % pattern.size() == 0, [&] { list_.fill(range(), pattern); })) repeat(pattern);
    }
    if (kind == 4) {
      const bool discard = below(2) == 0;
      const auto data = discard ? Bytes(1) : random_bytes(length);
      if (agree(inside && (discard || length <= 65536),
                [&] { discard ? list_.discard(range()) : list_.update(range(), data); }))
        repeat(data);
    }
    if (kind == 5 && length >= 4 &&
        agree(inside && at % 4 == 0, [&] { list_.dispatch(add_, {length / 4}, {range(), 3}); })) {
      for (std::uint64_t i = at; i + 4 <= at + length; i += 4) {
        std::uint32_t word = 0;
        std::memcpy(&word, &bytes[i], 4);
        word += 3;
        std::memcpy(&bytes[i], &word, 4);
      }
    }
  }

  void add_rectangular(std::uint64_t kind, std::size_t a, std::size_t b) {
    Region region{0, below(7) + 1, below(3) + 1};
    region.row_bytes = below(size_ * 3 / 4 / region.rows / region.slices) + 1;
    const auto layout = [&] {
      const std::uint64_t row_pitch = region.row_bytes + below(2) * below(region.row_bytes * 2);
      return Layout{below(size_ / 4), row_pitch, row_pitch * region.rows + below(2) * below(9)};
    };
    const Layout first = layout();
    const Layout second = layout();
    const auto here = offsets_of(first, region);
    const auto there = offsets_of(second, region);
    const bool inside = fits(here, host_) && fits(there, host_);
    const RawBuffer& buffer = buffers_.at(a);
    if (kind == 6 && agree(inside, [&] { list_.write_rect(buffer, first, host_, second, region); }))
      move_bytes(host_model_, there, model_.at(a), here);
    if (kind == 7 && agree(inside, [&] { list_.read_rect(buffer, first, host_, second, region); }))
      move_bytes(model_.at(a), here, host_model_, there);
    if (kind == 8 && agree(inside && (a != b || apart(here, there)),
                           [&] { list_.copy_rect(buffer, first, buffers_.at(b), second, region); })) {
      move_bytes(model_.at(a), here, model_.at(b), there);
    }
  }

  const Fixture& fixture_;
  std::mt19937_64 random_;
  std::uint64_t size_;
  Kernel add_;
  List list_;
  std::array<RawBuffer, 2> buffers_;
  std::array<Bytes, 2> model_;
  Bytes host_;
  Bytes host_model_;
};

}  // namespace

TEST_CASE_METHOD(Fixture, "random lists do what a plain model does") {
  int round = 0;
  REQUIRE(rc::check([&] {
    // A few are large enough for the lanes.
    const std::uint64_t size = ++round % 25 == 0 ? 900'000 : 200;
    RandomProgram program(*this, *rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>())), size);
    for (int i = 0; i < 40; ++i) program.add_command();
    program.require_same_bytes();
  }));
}

TEST_CASE_METHOD(Fixture, "transfers of every size around the limits arrive whole") {
  for (const std::size_t size : {0U, 1U, 262'144U, 262'145U, 1'048'577U, 40'000'003U}) {
    Bytes host(size);
    for (std::size_t i = 0; i < size; i += 97) host[i] = static_cast<std::byte>(i / 97 % 251);
    CHECK((contents(session.upload(host)) == host));
  }
}

TEST_CASE_METHOD(Fixture, "a buffer starts as zeros though its memory is reused, and zeros are not sent") {
  session.upload(counting<int>(1 << 20));
  const Traffic before = session.traffic();
  const std::vector<int> zeros(1 << 20);
  CHECK((contents(session.buffer<int>(zeros.size())) == zeros));
  session.upload(zeros);
  CHECK(session.traffic().sent == before.sent);
  CHECK(session.traffic().received == before.received);
}

}  // namespace clpool::testing
