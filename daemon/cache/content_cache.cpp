#include "daemon/cache/content_cache.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <utility>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/transport/flow.hpp"
#include "common/transport/frame.hpp"
#include "common/transport/packing.hpp"
#include "proto/executor.pb.h"

namespace clpool {
namespace {

constexpr std::chrono::milliseconds quiet_time{100};
// Ranges hold the device's memory, so a worker that is never quiet saves them all the same.
constexpr std::chrono::seconds max_save_delay{10};
constexpr std::size_t max_put_off = 16;
constexpr std::size_t max_unsaved_per_peer = 4096;
constexpr std::chrono::seconds executor_patience{20};
constexpr std::uint64_t max_unsaved_chunk_bytes = 512U << 20U;

/// Most significant byte first, so that it reads as the number in an entry's name.
std::string chunk_name(Fingerprint chunk) { return std::string(as_text(object_bytes(std::byteswap(chunk)))); }

}  // namespace

class ContentCache::Restoration : public LocalParcels {
 public:
  Restoration(ContentCache& cache, ContentName name, std::uint64_t size)
      : cache_(cache), name_(std::move(name)), size_(size) {}

  bool is_ready() override {
    if (reader_) return true;
    if (!cache_.store_.has(name_) && cache_.hurry(name_.peer, name_.fingerprint)) return false;
    reader_.emplace(cache_.store_, name_, size_);
    return true;
  }
  void read(std::uint64_t parcel, std::span<std::byte> into) const override { reader_->read(parcel, into); }

 private:
  ContentCache& cache_;
  ContentName name_;
  std::uint64_t size_;
  std::optional<ContentStore::Reader> reader_;
};

ContentCache::ContentCache(const std::filesystem::path& folder, std::uint64_t limit,
                           std::function<bool()> worker_is_busy)
    : store_(folder, limit), worker_is_busy_(std::move(worker_is_busy)) {}

ContentCache::~ContentCache() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (const Unsaved& range : unsaved_) {
    if (range.executor) ::shutdown(range.executor->get(), SHUT_RDWR);
  }
  changed_.notify_all();
}

void ContentCache::save_later(Unsaved range) {
  range.since = Clock::now();
  const std::lock_guard lock(mutex_);
  if (std::cmp_less(std::ranges::count(unsaved_, range.peer, &Unsaved::peer), max_unsaved_per_peer))
    unsaved_.push_back(std::move(range));
  changed_.notify_all();
}

bool ContentCache::may_have(const std::string& peer, const std::string& fingerprint) {
  const auto is_it = [&](const Unsaved& range) { return range.peer == peer && range.fingerprint == fingerprint; };
  if (const std::lock_guard lock(mutex_); std::ranges::any_of(unsaved_, is_it)) return true;
  return store_.may_have(peer, fingerprint);
}

bool ContentCache::hurry(const std::string& peer, const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  bool found = false;
  for (Unsaved& range : unsaved_) {
    if (range.peer == peer && range.fingerprint == fingerprint) found = range.wanted = true;
  }
  if (found) changed_.notify_all();
  return found;
}

bool ContentCache::look_up(const std::string& peer, const std::string& fingerprint) {
  return hurry(peer, fingerprint) || store_.may_have(peer, fingerprint);
}

std::shared_ptr<LocalParcels> ContentCache::restore(ContentName name, std::uint64_t size) {
  return std::make_shared<Restoration>(*this, std::move(name), size);
}

void ContentCache::keep_chunk(const std::string& peer, Fingerprint chunk, std::span<const std::byte> bytes,
                              bool slow_link) {
  Unsaved unsaved{peer, chunk_name(chunk), bytes.size(), nullptr, Clock::now()};
  if (bytes.size() > limit() || may_have(peer, unsaved.fingerprint)) return;
  std::unique_lock lock(mutex_);
  if (unsaved_chunk_bytes_ + bytes.size() > max_unsaved_chunk_bytes ||
      std::cmp_greater_equal(std::ranges::count(unsaved_, peer, &Unsaved::peer), max_unsaved_per_peer))
    return;
  unsaved.wanted = slow_link && unsaved_chunk_bytes_ > max_unsaved_chunk_bytes / 2;
  lock.unlock();
  unsaved.chunk = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  lock.lock();
  unsaved_chunk_bytes_ += bytes.size();
  unsaved_.push_back(std::move(unsaved));
  if (unsaved_.size() == 1) changed_.notify_all();
}

bool ContentCache::read_chunk(const std::string& peer, Fingerprint chunk, const std::string& digest,
                              std::span<std::byte> into) {
  const ContentName name{peer, chunk_name(chunk), digest};
  std::unique_lock lock(mutex_);
  const auto waiting = std::ranges::find_if(unsaved_, [&](const Unsaved& range) {
    return range.chunk && range.size == into.size() && range.fingerprint == name.fingerprint && range.peer == peer;
  });
  const auto bytes = waiting != unsaved_.end() ? waiting->chunk : nullptr;
  lock.unlock();
  if (bytes) {
    std::ranges::copy(*bytes, into.begin());
    return chunk_digest(into) == digest;
  }
  try {
    const ContentStore::Reader reader(store_, name, into.size());
    for (std::uint64_t i = 0; i < parcel_count(into.size()); ++i)
      reader.read(i, into.subspan(i * parcel_bytes, parcel_size(into.size(), i)));
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<Fingerprint> ContentCache::chunks_of(const std::string& peer) {
  // Under the lock, so that a chunk that is being saved is in one list or the other.
  std::unique_lock lock(mutex_);
  std::vector<std::string> names = store_.fingerprints_of(peer);
  for (const Unsaved& range : unsaved_) {
    if (range.peer == peer) names.push_back(hex(range.fingerprint));
  }
  lock.unlock();
  std::vector<Fingerprint> chunks;
  for (const std::string& name : names) {
    if (name.size() == 2 * sizeof(Fingerprint))
      std::from_chars(name.data(), name.data() + name.size(), chunks.emplace_back(), 16);
  }
  return chunks;
}

void ContentCache::await_quiet() {
  for (;;) {
    if (worker_is_busy_()) last_busy_ = Clock::now();
    std::unique_lock lock(mutex_);
    const auto now = Clock::now();
    const std::size_t ranges = std::ranges::count(unsaved_, nullptr, &Unsaved::chunk);
    if (stopping_ || now - last_busy_ >= quiet_time || now - unsaved_.front().since >= max_save_delay ||
        ranges > max_put_off || std::ranges::any_of(unsaved_, &Unsaved::wanted)) {
      return;
    }
    changed_.wait_for(lock, quiet_time / 10);
  }
}

void ContentCache::save(const Unsaved& range) {
  try {
    if (range.executor) return save_range(range);
    ContentStore::Writer writer(store_, range.peer, range.fingerprint, range.size);
    writer.append(*range.chunk);
    writer.commit();
  } catch (const std::exception& error) {
    spdlog::debug("an input was left out of the cache: {}", printable(error.what()));
    if (range.executor) ::shutdown(range.executor->get(), SHUT_RDWR);
  }
}

void ContentCache::save_range(const Unsaved& range) {
  std::optional<ContentStore::Writer> writer;
  // The executor's bytes are taken to their end even so, as it has other ranges to give.
  const auto with_disk = [&](const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      spdlog::info("an input was left out of the cache: {}", printable(error.what()));
      writer.reset();
    }
  };
  const int socket = range.executor->get();
  wire::TakeKept message;
  message.set_fingerprint(range.fingerprint);
  message.set_size(range.size <= limit() ? range.size : 0);
  send_message(socket, message, Clock::now() + executor_patience);
  receive_message(socket, message, Clock::now() + executor_patience);
  if (message.size() == 0) return;
  if (message.size() != range.size) fail(ErrorKind::protocol, "its executor gave another size");
  with_disk([&] { writer.emplace(store_, range.peer, range.fingerprint, range.size); });
  std::vector<std::byte> block(max_chunk);
  for (std::uint64_t done = 0; done < range.size; done += block.size()) {
    await_quiet();
    block.resize(std::min(max_chunk, range.size - done));
    receive_bytes(socket, block, Clock::now() + executor_patience);
    if (writer) with_disk([&] { writer->append(block); });
  }
  if (writer) with_disk([&] { writer->commit(); });
}

void ContentCache::run() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return stopping_ || !unsaved_.empty(); });
    // The executors go with the daemon, but chunks can still be saved.
    if (stopping_) unsaved_.remove_if([](const Unsaved& range) { return !range.chunk; });
    if (unsaved_.empty()) return;
    last_busy_ = std::max(last_busy_, unsaved_.front().since);
    lock.unlock();
    await_quiet();
    lock.lock();
    auto next = std::ranges::find_if(unsaved_, &Unsaved::wanted);
    if (next == unsaved_.end()) next = unsaved_.begin();
    lock.unlock();
    save(*next);
    lock.lock();
    if (next->chunk) unsaved_chunk_bytes_ -= next->size;
    unsaved_.erase(next);
  }
}

}  // namespace clpool
