#pragma once

#include <mutex>
#include <unordered_map>

#include "coordinator/cli/jobs/job.hpp"

namespace clpool::cli {

/// Digests all that decides a job's results: its kernels, steps, arguments and flags, and the contents of its inputs.
/// Any thread may call it.
class Fingerprints {
 public:
  Fingerprints(std::span<const Signature> kernels, const JobOptions& options);

  std::string of(const Job& job);

 private:
  std::string of_file(const std::filesystem::path& path);

  std::string common_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> large_files_;
};

}  // namespace clpool::cli
