#pragma once

#include "coordinator/cli/batch/input_files.hpp"

namespace clpool::cli {

/// Digests all that decides a job's results: its kernels, steps, arguments and flags, and the contents of its inputs.
class Fingerprints {
 public:
  Fingerprints(std::span<const Signature> kernels, const JobOptions& options);

  std::string of(const Job& job, const ItemInputs& inputs) const;

 private:
  std::string common_;
  bool cast_;
};

}  // namespace clpool::cli
