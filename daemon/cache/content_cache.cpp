#include "daemon/cache/content_cache.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/transport/flow.hpp"
#include "common/transport/frame.hpp"
#include "proto/executor.pb.h"

namespace clpool {
namespace {

constexpr std::chrono::milliseconds quiet_time{100};
// Ranges hold the device's memory, so a worker that is never quiet saves them all the same.
constexpr std::chrono::seconds max_save_delay{10};
constexpr std::size_t max_put_off = 16;
constexpr std::size_t max_unsaved_per_peer = 4096;
constexpr std::chrono::seconds executor_patience{20};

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
  for (const Unsaved& range : unsaved_) ::shutdown(range.executor->get(), SHUT_RDWR);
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

void ContentCache::await_quiet() {
  for (;;) {
    if (worker_is_busy_()) last_busy_ = Clock::now();
    std::unique_lock lock(mutex_);
    const auto now = Clock::now();
    if (stopping_ || now - last_busy_ >= quiet_time || now - unsaved_.front().since >= max_save_delay ||
        unsaved_.size() > max_put_off || std::ranges::any_of(unsaved_, &Unsaved::wanted)) {
      return;
    }
    changed_.wait_for(lock, quiet_time / 10);
  }
}

void ContentCache::save(const Unsaved& range) {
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
    if (stopping_) return;
    last_busy_ = std::max(last_busy_, unsaved_.front().since);
    lock.unlock();
    await_quiet();
    lock.lock();
    auto next = std::ranges::find_if(unsaved_, &Unsaved::wanted);
    if (next == unsaved_.end()) next = unsaved_.begin();
    lock.unlock();
    try {
      save(*next);
    } catch (const std::exception& error) {
      spdlog::debug("an input was left out of the cache: {}", printable(error.what()));
      ::shutdown(next->executor->get(), SHUT_RDWR);
    }
    lock.lock();
    unsaved_.erase(next);
  }
}

}  // namespace clpool
