#include <clpool/content.hpp>
#include <mutex>

#include "common/base/fail.hpp"
#include "common/base/parallel.hpp"
#include "common/transport/content_digest.hpp"

namespace clpool {

struct Content::State {
  std::uint64_t size = 0;
  Reader reader;
  std::mutex mutex;
  std::string fingerprint;
  std::string digest;

  void read(std::uint64_t offset, std::uint64_t count, const Take& take) const {
    reader(offset, count, [&](std::span<const std::byte> bytes) {
      if (bytes.size() != count) fail(ErrorKind::usage, "a content's reader gave {} bytes for {}", bytes.size(), count);
      take(bytes);
    });
  }
};

Content::Content(std::span<const std::byte> bytes)
    : Content(bytes.size(), [bytes](std::uint64_t offset, std::uint64_t size, const Take& take) {
        take(bytes.subspan(offset, size));
      }) {}

Content::Content(std::uint64_t size, Reader read) : state_(std::make_shared<State>()) {
  state_->size = size;
  state_->reader = std::move(read);
}

std::uint64_t Content::size() const { return state_->size; }

const std::string& Content::fingerprint() const {
  constexpr std::uint64_t gaps = 15;
  const std::lock_guard lock(state_->mutex);
  if (!state_->fingerprint.empty()) return state_->fingerprint;
  const std::uint64_t sample = std::min<std::uint64_t>(size(), 1024);
  std::string samples = fmt::format("{}:", size());
  for (std::uint64_t i = 0; i <= gaps; ++i) {
    state_->read((size() - sample) * i / gaps, sample, [&](std::span<const std::byte> bytes) {
      samples.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    });
  }
  return state_->fingerprint = sha256(samples);
}

const std::string& Content::digest() const {
  constexpr std::uint64_t parcels_per_read = 32;
  const std::lock_guard lock(state_->mutex);
  if (!state_->digest.empty()) return state_->digest;
  std::string hashes(parcel_count(size()) * content_hash_bytes, '\0');
  in_parallel((parcel_count(size()) - 1) / parcels_per_read + 1, 1, [&](std::uint64_t i) {
    const std::uint64_t offset = i * parcels_per_read * parcel_bytes;
    state_->read(offset, std::min(parcels_per_read * parcel_bytes, size() - offset),
                 [&](std::span<const std::byte> bytes) {
                   std::ranges::copy(parcel_hashes(bytes), hashes.data() + i * parcels_per_read * content_hash_bytes);
                 });
  });
  return state_->digest = sha256(hashes);
}

}  // namespace clpool
