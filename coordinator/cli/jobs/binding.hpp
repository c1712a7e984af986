#pragma once

#include <clpool/work.hpp>
#include <functional>
#include <memory>

#include "coordinator/cli/arrays/input.hpp"
#include "coordinator/cli/jobs/job.hpp"

namespace clpool::cli {

/// A job with its names resolved, its files opened and its types checked. It suits any device that has those kernels.
/// Kernels and buffers are given by their indices, and ranges in bytes.
struct BoundJob {
  struct Buffer {
    std::string name;
    BufferForm form;
    std::shared_ptr<const Input> input;  ///< Zeros if there is none.
    bool may_change = false;             ///< Some step may write it, or swaps it.
    std::string place;
  };

  using Launch = Work::Launch;
  using Range = Work::Range;
  using Fill = Work::Fill;
  using Copy = Work::Copy;
  using Action = Work::Action;
  using Step = Work::Step;

  struct Output {
    std::size_t buffer = 0;
    std::filesystem::path path;
    std::string place;  ///< Names the output too.
  };

  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Output> outputs;

  /// On the device.
  std::uint64_t memory() const;
};

/// Opens a file as a buffer of that type, or of its own if there is none.
using OpenInput = std::function<std::shared_ptr<const Input>(const std::filesystem::path&, const Type*)>;

/// Throws for an argument that is missing or extra. `bind_job` does that too.
void check_names(const Job& job, std::span<const Signature> signatures);

/// `signatures` has one for each of the job's kernels.
BoundJob bind_job(const Job& job, std::span<const Signature> signatures, const OpenInput& open);

}  // namespace clpool::cli
