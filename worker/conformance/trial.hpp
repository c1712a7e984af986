#pragma once

#include <optional>
#include <string>

#include "worker/supervisor/executor.hpp"

namespace clpool {

std::string_view conformance_suite();

/// The suite on one device, by the way that every job takes: the compiler, the validator and an executor.
class Trial {
 public:
  explicit Trial(wire::Device device);

  /// The first expectation of that kernel that the device does not meet. Throws if the kernel does not run to its end.
  std::optional<std::string> first_failure(std::string_view kernel);

 private:
  wire::Request request_for(std::string_view kernel);
  std::vector<std::uint64_t> run(const wire::Request& request, wire::Outcome& outcome);

  wire::Device device_;
  std::shared_ptr<const KernelTable> kernels_;
  Executor executor_;
  Validator validator_;
  std::uint64_t last_id_ = 1;
};

}  // namespace clpool
