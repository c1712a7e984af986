#pragma once

#include <optional>
#include <string>

#include "worker/supervisor/executor.hpp"

namespace clpool {

std::string_view conformance_suite();

/// The suite on one device, by the way that every job takes: the compiler, the validator and an executor.
class Trial {
 public:
  explicit Trial(const wire::Device& device);

  /// The first expectation that the device does not meet, if there is one. Throws if it cannot run the kernel at all.
  std::optional<std::string> first_failure(bool strict);

 private:
  wire::Request request_for(bool strict);
  std::vector<std::uint64_t> run(const wire::Request& request, wire::Outcome& outcome);

  const wire::Device& device_;
  Executor executor_;
  Validator validator_;
  std::uint64_t last_id_ = 1;
};

}  // namespace clpool
