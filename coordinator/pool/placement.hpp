#pragma once

#include <clpool/pool.hpp>
#include <span>
#include <vector>

#include "coordinator/pool/pool_state.hpp"
#include "coordinator/pool/speeds.hpp"

namespace clpool {

/// Chooses devices for a job from what the workers say of themselves. It does no I/O.
class Placement {
 public:
  explicit Placement(const Needs& needs);

  /// The node that the job asks for, or nothing.
  const std::string& node() const { return node_; }
  bool is_for(const Member& member) const;
  /// What to ask a worker that the job may run on.
  const wire::Hello& hello() const { return hello_; }
  bool has_fit(const wire::Description& description) const;

  /// The devices that fit, best first. Throws if there is none, or if a name means different kernels on them.
  std::vector<Device> rank(std::span<const MemberAnswer> answers, const Speeds& speeds = {}) const;

 private:
  std::uint64_t cached_bytes(const wire::Description& description) const;
  bool is_chosen(const wire::Description::Offer& offer) const;
  std::optional<Error> objection(const wire::Description::Offer& offer) const;

  std::string node_;
  std::string device_ = "all";
  std::uint64_t memory_;
  bool strict_floats_;
  bool divisible_;
  std::vector<std::uint64_t> content_sizes_;  ///< One for each fingerprint in the Hello.
  wire::Hello hello_;
};

}  // namespace clpool
