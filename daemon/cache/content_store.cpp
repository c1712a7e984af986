#include "daemon/cache/content_store.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdio>
#include <future>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/state/home.hpp"
#include "common/transport/content_digest.hpp"

namespace clpool {
namespace {

namespace fs = std::filesystem;

/// What an entry is called until its digest is known.
constexpr auto unnamed_entry = "new";
constexpr std::size_t max_cache_entries = 16384;
/// The cache leaves the owner this much of the disk, or a tenth of a small one.
constexpr std::uint64_t disk_reserve = 1U << 30U;

std::string entry_file(const ContentName& name) {
  return fmt::format("{}-{}-{}", hex(name.peer), hex(name.fingerprint), hex(name.digest));
}

std::string_view peer_of(std::string_view file) { return file.substr(0, file.find('-')); }
std::uint64_t hash_bytes(std::uint64_t size) { return parcel_count(size) * content_hash_bytes; }

}  // namespace

ContentStore::ContentStore(fs::path folder, std::uint64_t limit)
    : folder_(std::move(folder)), limit_(folder_.empty() ? 0 : limit) {
  // Names under an empty path would be those of the current folder's files.
  if (folder_.empty()) return;
  std::error_code error;
  fs::remove(folder_ / unnamed_entry, error);
  for (fs::directory_iterator file(folder_, error); file != fs::directory_iterator(); file.increment(error)) {
    const Entry entry{file->file_size(error), file->last_write_time(error)};
    if (!file->is_regular_file(error)) continue;
    entries_[file->path().filename()] = entry;
    bytes_ += entry.bytes;
  }
  while (bytes_ > limit_) evict_one();
}

bool ContentStore::may_have(const std::string& peer, const std::string& fingerprint) const {
  const auto start = entry_file({peer, fingerprint, ""});
  const std::lock_guard lock(mutex_);
  const auto found = entries_.lower_bound(start);
  return found != entries_.end() && found->first.starts_with(start);
}

std::vector<std::string> ContentStore::fingerprints_of(const std::string& peer) const {
  const auto start = hex(peer) + '-';
  std::vector<std::string> found;
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.lower_bound(start); entry != entries_.end() && entry->first.starts_with(start); ++entry)
    found.push_back(entry->first.substr(start.size(), entry->first.rfind('-') - start.size()));
  return found;
}

bool ContentStore::has(const ContentName& name) const {
  const std::lock_guard lock(mutex_);
  return entries_.contains(entry_file(name));
}

void ContentStore::remove(const std::string& file) {
  std::error_code ignored;
  fs::remove(folder_ / file, ignored);
  if (const auto entry = entries_.extract(file)) bytes_ -= entry.mapped().bytes;
}

void ContentStore::evict_one() {
  std::map<std::string_view, std::uint64_t> held;
  // Entries are limited too, so a tiny one counts as its share of the bytes.
  for (const auto& [file, entry] : entries_)
    held[peer_of(file)] += std::max<std::uint64_t>(entry.bytes, limit_ / max_cache_entries);
  const auto first_out = std::ranges::min_element(
      entries_, {}, [&](const auto& entry) { return std::pair(~held[peer_of(entry.first)], entry.second.used); });
  remove(std::string(first_out->first));
}

fs::path ContentStore::make_room(std::uint64_t bytes) {
  if (limit_ == 0) fail(ErrorKind::io, "this worker keeps no cache");
  create_private_folder(folder_);
  const std::lock_guard lock(mutex_);
  std::error_code error;
  const auto disk = fs::space(folder_, error);
  const std::uint64_t usable = bytes_ + disk.available;
  const std::uint64_t room = std::min(limit_, usable - std::min({usable, disk_reserve, disk.capacity / 10}));
  if (error || bytes > room) fail(ErrorKind::io, "there is no room for {}", format_bytes(bytes));
  while (bytes_ + bytes > room || entries_.size() >= max_cache_entries) evict_one();
  return folder_ / unnamed_entry;
}

ContentStore::Reader::Reader(ContentStore& store, const ContentName& name, std::uint64_t size)
    : store_(store), file_(entry_file(name)), hashes_(hash_bytes(size), '\0') {
  const auto path = store.folder_ / file_;
  {
    const std::lock_guard lock(store.mutex_);
    const auto entry = store.entries_.find(file_);
    if (entry == store.entries_.end()) fail(ErrorKind::bad_handle, "the cache does not have it");
    std::error_code ignored;
    fs::last_write_time(path, entry->second.used = fs::file_time_type::clock::now(), ignored);
    fd_ = Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  }
  read_at(size, std::as_writable_bytes(std::span(hashes_)));
  if (sha256(hashes_) != name.digest) fail_damaged();
}

void ContentStore::Reader::fail_damaged() const {
  const std::lock_guard lock(store_.mutex_);
  if (store_.entries_.contains(file_)) spdlog::warn("dropped the cache entry {}, which is damaged or gone", file_);
  store_.remove(file_);
  fail(ErrorKind::io, "the cache's entry is damaged");
}

void ContentStore::Reader::read_at(std::uint64_t offset, std::span<std::byte> into) const {
  if (::pread(fd_.get(), into.data(), into.size(), static_cast<off_t>(offset)) != std::ssize(into)) fail_damaged();
}

void ContentStore::Reader::read(std::uint64_t parcel, std::span<std::byte> into) const {
  read_at(parcel * parcel_bytes, into);
  if (hashes_.compare(parcel * content_hash_bytes, content_hash_bytes, parcel_hashes(into)) != 0) fail_damaged();
}

ContentStore::Writer::Writer(ContentStore& store, std::string peer, std::string fingerprint, std::uint64_t size)
    : store_(store),
      name_{std::move(peer), std::move(fingerprint), ""},
      file_bytes_(size + hash_bytes(size)),
      file_(store.make_room(file_bytes_), 0600) {}

void ContentStore::Writer::append(std::span<const std::byte> bytes) {
  // A repeated job may be waiting, so both at once.
  auto hashes = std::async(parcel_hashes, bytes);
  file_.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  hashes_ += hashes.get();
}

// There is no sync: what a crash tears fails its check.
void ContentStore::Writer::commit() {
  file_.write(hashes_);
  file_.commit();
  name_.digest = sha256(hashes_);
  const auto file = entry_file(name_);
  const std::lock_guard lock(store_.mutex_);
  store_.remove(file);
  if (std::rename((store_.folder_ / unnamed_entry).c_str(), (store_.folder_ / file).c_str()) != 0)
    fail_errno("cannot name a cache entry");
  store_.entries_[file] = {file_bytes_, fs::file_time_type::clock::now()};
  store_.bytes_ += file_bytes_;
}

}  // namespace clpool
