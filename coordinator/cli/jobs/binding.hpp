#pragma once

#include <clpool/work.hpp>
#include <functional>
#include <memory>

#include "coordinator/cli/arrays/input.hpp"
#include "coordinator/cli/jobs/job.hpp"

namespace clpool::cli {

/// A job with its names resolved, its files opened and its types checked. It suits any device that has those kernels.
struct BoundJob {
  /// What the library need not know of a buffer.
  struct Array {
    BufferForm form;
    std::shared_ptr<const Input> input;  ///< Zeros if there is none.
  };

  struct Output {
    std::string name;
    BufferForm form;
    std::filesystem::path path;
    std::string place;  ///< Names the output too.
  };

  Work work;
  std::vector<Array> arrays;    ///< One for each of the work's buffers.
  std::vector<Output> outputs;  ///< One for each of its outputs.

  /// On the device.
  std::uint64_t memory() const;

  /// Throws if a file changed while the job read it.
  void require_unchanged_inputs() const;
  /// Calls `run`. If that fails and a file has changed, the change is given as the cause.
  void blame_changed_inputs(const std::function<void()>& run) const;
};

using OpenInput = std::function<std::shared_ptr<const Input>(const std::filesystem::path&, Wanted)>;

/// Throws for an argument that is missing or extra. `bind_job` does that too.
void check_names(const Job& job, std::span<const Signature> signatures);

/// `signatures` has one for each of the job's kernels. Without `open`, each file is opened by its path.
BoundJob bind_job(const Job& job, std::span<const Signature> signatures, const JobOptions& options,
                  const OpenInput& open = {});

}  // namespace clpool::cli
