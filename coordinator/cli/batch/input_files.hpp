#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "coordinator/cli/arrays/file_bytes.hpp"
#include "coordinator/cli/batch/items.hpp"

namespace clpool::cli {

struct InputFile {
  std::shared_ptr<const FileBytes> bytes;
  std::string digest;
};

/// One item's, by path. Its fingerprint and its job both come from these, so the manifest describes what really ran.
using ItemInputs = std::map<std::string, InputFile>;

/// Opens the inputs of a batch's items. One that all of them read is opened once. Any thread may call it.
class InputFiles {
 public:
  explicit InputFiles(const Batch& batch) : batch_(batch) {}

  ItemInputs open(const Job& job);

 private:
  InputFile open(const std::filesystem::path& path);

  const Batch& batch_;
  std::mutex shared_mutex_;
  ItemInputs inputs_of_all_;
  std::mutex digests_mutex_;
  std::unordered_map<std::string, std::string> digests_;  ///< Of files that several items read, by path and version.
};

}  // namespace clpool::cli
