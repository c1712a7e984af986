#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "coordinator/cli/arrays/file_bytes.hpp"
#include "coordinator/cli/batch/items.hpp"

namespace clpool::cli {

struct InputFile {
  std::shared_ptr<const FileBytes> bytes;
  std::string digest;
};

/// One item's, by path. Its fingerprint and its job both come from these, so the manifest describes what really ran.
using ItemInputs = std::map<std::string, InputFile>;

/// Opens the inputs of a batch's items. One that several of them read is opened once. Any thread may call it.
class InputFiles {
 public:
  explicit InputFiles(const Batch& batch) : batch_(batch) {}

  ItemInputs open(const Job& job);

 private:
  struct Kept {
    explicit Kept(std::size_t readers) : readers_left(readers) {}

    std::size_t readers_left;
    std::mutex opening;  ///< Guards `file`.
    InputFile file;
  };

  InputFile open(const std::filesystem::path& path);
  /// Nothing for a file that is not kept open between items.
  std::shared_ptr<Kept> kept(const std::filesystem::path& path);

  const Batch& batch_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Kept>> kept_;
};

}  // namespace clpool::cli
