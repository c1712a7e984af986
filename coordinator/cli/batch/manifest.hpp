#pragma once

#include <map>
#include <mutex>

#include "common/base/fd.hpp"
#include "coordinator/cli/batch/items.hpp"
#include "coordinator/cli/batch/output_stamp.hpp"

namespace clpool::cli {

/// What became of each item, in this run and earlier ones: a file of JSON lines, of which an item's last counts. A line
/// is added as each item succeeds, so a batch that is killed loses nothing. Any thread may call it.
///
/// Batches that run at once add to the same file. Each holds a shared lock on it, and only one that is alone rewrites
/// it.
class Manifest {
 public:
  explicit Manifest(const std::filesystem::path& path);

  /// True if the item's outputs were made with that fingerprint, and have not been touched since.
  bool is_current(const Batch::Item& item, const std::string& fingerprint);
  /// True if its last line says that it succeeded, with any fingerprint.
  bool was_done(const Batch::Item& item) const;

  /// Also deletes the outputs that `set_aside` once renamed, if the batch made them and nobody has changed them.
  void record_done(const Batch::Item& item, const std::string& fingerprint, const OutputStamp& stamp,
                   const std::string& worker);
  void record_failed(const Batch::Item& item, const std::string& error);

  /// Leaves one line for each item. Returns how many of the items that were done or current here another batch has
  /// since made in another way.
  std::uint64_t finish();

 private:
  struct Entry {
    std::string line;
    std::string fingerprint;  ///< Empty if it failed.
    OutputStamp stamp;        ///< Of the outputs that it last made.
    bool relied_on = false;   ///< This batch has counted it as done or current.
  };

  void open_shared();
  void read_news();
  void parse(std::string_view text);
  void compact_if_alone();
  void append(std::string_view line);
  std::string key_of(const Batch::Item& item) const;

  const std::filesystem::path path_;
  const std::string folder_;  ///< With a slash at its end.
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;  ///< By the first output.
  Fd file_;
  /// The file that `entries_` stands for. If either differs from the open file's, another batch has written.
  std::uint64_t known_inode_ = 0;
  std::uint64_t known_size_ = 0;
  std::uint64_t overwritten_ = 0;
};

/// Renames the outputs of an item that has failed to NAME.stale, so that nobody takes them for new results.
void set_aside(const Batch::Item& item);

}  // namespace clpool::cli
