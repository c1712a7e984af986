#pragma once

#include <unordered_map>

#include "coordinator/cli/jobs/job_line.hpp"

namespace clpool::cli {

/// What a batch goes over: files, rows, or every file with every row.
struct ItemSources {
  std::string buffer;  ///< The one that each file is given to.
  std::vector<std::string> files;
  std::string csv;
};

/// The files that a shell would make of `pattern`, or just the file of that very name.
std::vector<std::string> matching_files(const std::string& pattern);

/// One job, varied for each item.
class Batch {
 public:
  struct Item {
    std::string label;  ///< Its file, its row, or both.
    JobSettings settings;
    std::vector<std::filesystem::path> outputs;  ///< Real paths: first those of `settings`, and then the job's own.
  };

  /// Fills in the `{placeholders}` of `pattern`. Throws if two items would write one file, or one that is an input.
  Batch(Job job, const JobSettings& pattern, const ItemSources& sources);

  /// Before any item's settings.
  const Job& job() const { return job_; }
  Job job_of(const Item& item) const;
  const std::vector<Item>& items() const { return items_; }
  /// How many items read that path.
  std::size_t readers_of(const std::filesystem::path& path) const;
  bool is_input_of_all(const std::filesystem::path& path) const { return readers_of(path) == items_.size(); }
  /// The deepest folder that holds every item's first output.
  std::filesystem::path output_folder() const;

 private:
  void find_files();

  Job job_;
  std::vector<Item> items_;
  std::unordered_map<std::string, std::size_t> readers_;
};

}  // namespace clpool::cli
