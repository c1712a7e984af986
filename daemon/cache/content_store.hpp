#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "common/base/files.hpp"

namespace clpool {

/// What an entry is known by. All three are raw bytes.
struct ContentName {
  std::string peer;
  std::string fingerprint;
  std::string digest;
};

/// The cache's files, within a limit on their bytes. An entry holds its content and then its parcels' hashes, and is
/// trusted no further than they match the digest that is asked for. Any thread may call it.
class ContentStore {
 public:
  ContentStore(std::filesystem::path folder, std::uint64_t limit);

  /// An entry that is open for reading.
  class Reader {
   public:
    /// Throws if there is no such entry, or if it is damaged. A damaged one is deleted.
    Reader(ContentStore& store, const ContentName& name, std::uint64_t size);
    /// The same for a damaged parcel. Several threads may call it at once.
    void read(std::uint64_t parcel, std::span<std::byte> into) const;

   private:
    [[noreturn]] void fail_damaged() const;
    void read_at(std::uint64_t offset, std::span<std::byte> into) const;

    ContentStore& store_;
    std::string file_;
    Fd fd_;
    std::string hashes_;
  };

  /// An entry that appears when it is committed. One at a time. Each call throws if the disk has no room.
  class Writer {
   public:
    Writer(ContentStore& store, std::string peer, std::string fingerprint, std::uint64_t size);
    /// Whole parcels, but for the last.
    void append(std::span<const std::byte> bytes);
    void commit();

   private:
    ContentStore& store_;
    ContentName name_;
    std::uint64_t file_bytes_;
    AtomicFile file_;
    std::string hashes_;
  };

  std::uint64_t limit() const { return limit_; }
  bool may_have(const std::string& peer, const std::string& fingerprint) const;
  /// Of all the peer's entries, in hexadecimal.
  std::vector<std::string> fingerprints_of(const std::string& peer) const;
  bool has(const ContentName& name) const;

 private:
  struct Entry {
    std::uint64_t bytes = 0;
    std::filesystem::file_time_type used;
  };

  /// Returns the path for the new file.
  std::filesystem::path make_room(std::uint64_t bytes);
  /// The longest unused entry of the peer that holds the most, so that one peer cannot flush the others' out.
  void evict_one();
  void remove(const std::string& file);

  const std::filesystem::path folder_;
  const std::uint64_t limit_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;  ///< By file name.
  std::uint64_t bytes_ = 0;
};

}  // namespace clpool
