#pragma once

#include <unordered_map>

#include "common/validation/validator.hpp"

namespace clpool::cli {

/// Follows a session's programs and recordings, to say what each of its commands ran, and with which checks.
class CommandNames {
 public:
  struct Launch {
    std::string_view kernel;
    std::uint64_t times = 1;
    std::string why_checked;  ///< Empty if it needs no checks.
  };

  explicit CommandNames(wire::Device device) : device_(std::move(device)) {}

  void add_program(std::uint64_t id, KernelTable kernels) { programs_[id] = std::move(kernels); }
  /// For each command, in order, once it has been asked about.
  void follow(const wire::Command& command);

  /// Its kernels' names, or else its kind.
  std::string name_of(const wire::Command& command) const;
  /// Valid until the next `follow`.
  std::vector<Launch> launches_of(const wire::Command& command);

 private:
  const wire::Kernel* kernel_of(const wire::Dispatch& dispatch) const;
  const wire::RecordList* recording_of(const wire::Command& command) const;
  const std::string& reason_for_checks(const wire::Dispatch& dispatch, const wire::Kernel& kernel);

  wire::Device device_;
  std::unordered_map<std::uint64_t, KernelTable> programs_;
  std::unordered_map<std::uint64_t, wire::RecordList> recordings_;
  std::unordered_map<std::string, std::string> reasons_;  ///< Of recent dispatches, by their bytes.
};

/// Joins the first few different names.
std::string few_names(std::span<const std::string> names);

}  // namespace clpool::cli
