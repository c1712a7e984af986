#include "coordinator/cli/batch/manifest.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <nlohmann/json.hpp>

#include "common/base/fail.hpp"
#include "common/base/file_changes.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/arrays/file_bytes.hpp"
#include "coordinator/cli/arrays/output.hpp"

namespace clpool::cli {
namespace {

using ManifestJson = nlohmann::json;

constexpr int manifest_version = 1;
constexpr std::string_view manifest_format = "clpool map manifest";
constexpr std::uint64_t max_manifest_size = 1U << 30U;

std::string json_line(const ManifestJson& json) {
  return json.dump(-1, ' ', false, ManifestJson::error_handler_t::replace) + '\n';
}

std::string manifest_heading() { return json_line({{"format", manifest_format}, {"version", manifest_version}}); }

std::string item_line(const Batch::Item& item, const std::string& key, const OutputStamp& stamp, ManifestJson json) {
  json["item"] = item.label;
  json["output"] = key;
  if (!stamp.times.empty()) {
    json["stamp"] = stamp.times;
    json["inodes"] = stamp.inodes;
    json["checksums"] = stamp.checksums;
  }
  return json_line(json);
}

[[noreturn]] void refuse_manifest(const std::filesystem::path& path) {
  fail(ErrorKind::bad_input, "{} is not a manifest of clpool map; move it, or name another with --manifest",
       printable(path.string()));
}

std::filesystem::path stale_name(const std::filesystem::path& output, int number = 1) {
  return output.native() + (number == 1 ? ".stale" : fmt::format(".{}.stale", number));
}

void delete_stale(const Batch::Item& item, const OutputStamp& as_made) {
  std::vector<std::filesystem::path> stale;
  stale.reserve(item.outputs.size());
  for (const auto& output : item.outputs) stale.push_back(stale_name(output));
  if (!as_made.matches(stale)) return;
  for (const auto& path : stale) ::unlink(path.c_str());
}

}  // namespace

void set_aside(const Batch::Item& item) {
  namespace fs = std::filesystem;
  for (std::error_code absent; const auto& output : item.outputs) {
    if (!fs::is_regular_file(output, absent)) continue;
    int number = 1;
    while (fs::exists(fs::symlink_status(stale_name(output, number), absent))) ++number;
    if (std::rename(output.c_str(), stale_name(output, number).c_str()) != 0)
      fmt::print(stderr, "clpool: {} is out of date, and cannot be renamed\n", printable(output.string()));
  }
}

Manifest::Manifest(const std::filesystem::path& path) : path_(real_path(path)), folder_(path_.parent_path() / "") {
  if (std::error_code absent; exists(path_, absent) && !is_regular_file(path_, absent)) refuse_manifest(path_);
  open_shared();
  read_news();
  compact_if_alone();
  open_shared();
  read_news();
  if (known_size_ == 0) append(manifest_heading());
}

void Manifest::open_shared() {
  do {
    file_ = Fd(::open(path_.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
    // Another user's manifest becomes this one's when it is rewritten.
    if (!file_ && errno == EACCES && ::access(folder_.c_str(), W_OK) == 0)
      file_ = Fd(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file_) fail_errno(fmt::format("cannot write {}", printable(path_.string())));
    // On a disk without locks a batch may lose another's lines, whose items then only run again.
    ::flock(file_.get(), LOCK_SH);
  } while (!is_still_at(file_.get(), path_));
}

void Manifest::read_news() {
  const auto status = stat_of(file_.get());
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (status.st_ino == known_inode_ && size == known_size_) return;
  if (size > max_manifest_size) {
    fail(ErrorKind::limit, "{} is larger than the limit of {}", printable(path_.string()),
         format_bytes(max_manifest_size));
  }
  ScratchBytes memory;
  const auto text = memory.take(size);
  at_place(printable(path_.string()), [&] { read_exactly(file_.get(), 0, text); });
  const auto before = std::exchange(entries_, {});
  parse(as_text(text));
  known_inode_ = status.st_ino;
  known_size_ = size;
  for (const auto& [key, ours] : before) {
    const auto now = entries_.find(key);
    if (ours.relied_on && now != entries_.end() && now->second.fingerprint != ours.fingerprint) ++overwritten_;
  }
}

void Manifest::parse(std::string_view text) {
  bool first = true;
  while (!text.empty()) {
    const auto line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const auto json = ManifestJson::parse(line, nullptr, false);
    const auto field = [&](const char* key) {
      const auto found = json.find(key);
      return found != json.end() && found->is_string() ? found->get<std::string>() : "";
    };
    if (std::exchange(first, false)) {
      if (field("format") != manifest_format) refuse_manifest(path_);
      if (!json.contains("version") || json["version"] != manifest_version) {
        fail(ErrorKind::version_mismatch, "{} is a manifest of a newer clpool; this one reads version {}",
             printable(path_.string()), manifest_version);
      }
    } else if (const auto key = field("output"); !key.empty()) {
      // A line that a crash cut short has no fields, and its item runs again.
      entries_[key] = {
          std::string(line) + '\n', field("fingerprint"), {field("stamp"), field("inodes"), field("checksums")}};
    }
  }
}

std::string Manifest::key_of(const Batch::Item& item) const {
  const auto& name = item.outputs.front().native();
  return name.starts_with(folder_) ? name.substr(folder_.size()) : name;
}

bool Manifest::is_current(const Batch::Item& item, const std::string& fingerprint) {
  std::unique_lock lock(mutex_);
  const auto entry = entries_.find(key_of(item));
  if (entry == entries_.end() || entry->second.fingerprint != fingerprint) return false;
  lock.unlock();
  // An item is with one thread at a time, so its entry needs no lock.
  return entry->second.relied_on = entry->second.stamp.matches(item.outputs);
}

bool Manifest::was_done(const Batch::Item& item) const {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(key_of(item));
  return entry != entries_.end() && !entry->second.fingerprint.empty();
}

void Manifest::record_done(const Batch::Item& item, const std::string& fingerprint, const OutputStamp& stamp,
                           const std::string& worker) {
  const auto key = key_of(item);
  auto line = item_line(item, key, stamp, {{"status", "done"}, {"worker", worker}, {"fingerprint", fingerprint}});
  std::unique_lock lock(mutex_);
  append(line);
  const auto before = std::exchange(entries_[key], {std::move(line), fingerprint, stamp, true});
  lock.unlock();
  if (before.fingerprint.empty() && !before.stamp.times.empty()) delete_stale(item, before.stamp);
}

void Manifest::record_failed(const Batch::Item& item, const std::string& error) {
  const auto key = key_of(item);
  const std::lock_guard lock(mutex_);
  auto& entry = entries_[key];
  entry = {item_line(item, key, entry.stamp, {{"status", "failed"}, {"error", error}}), "", entry.stamp};
  append(entry.line);
}

void Manifest::append(std::string_view line) {
  while (!line.empty()) {
    const auto count = ::write(file_.get(), line.data(), line.size());
    if (count < 0) fail_errno(fmt::format("cannot write {}", printable(path_.string())));
    known_size_ += count;
    line.remove_prefix(count);
  }
}

// The shared lock is gone afterwards, either way.
void Manifest::compact_if_alone() {
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return;
  read_news();
  auto text = manifest_heading();
  for (const auto& [key, entry] : entries_) text += entry.line;
  AtomicFile whole(path_);
  whole.write(text);
  whole.commit();
  known_inode_ = stat_of(whole.fd()).st_ino;
  known_size_ = text.size();
}

std::uint64_t Manifest::finish() {
  const std::lock_guard lock(mutex_);
  read_news();
  compact_if_alone();
  file_ = Fd();
  return overwritten_;
}

}  // namespace clpool::cli
