#pragma once

#include "coordinator/cli/arrays/output.hpp"
#include "coordinator/cli/jobs/binding.hpp"

namespace clpool::cli {

/// A job's output files, none of which appears until all are whole.
class Outputs {
 public:
  Outputs(const BoundJob& job, bool cast);

  /// The next whole elements, as the device lays them out.
  void append(std::size_t output, std::span<const std::byte> elements);
  /// Throws instead if an input changed while the job read it.
  void commit();
  /// The open files, in the job's order.
  std::vector<int> descriptors() const;

 private:
  const BoundJob& job_;
  std::vector<std::unique_ptr<Output>> files_;
};

/// Throws if two outputs are one file.
void require_distinct_outputs(const Job& job);

}  // namespace clpool::cli
