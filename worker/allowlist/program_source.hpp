#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clpool {

/// An allowed source, compiled for one device.
struct AllowedProgram {
  std::string digest;     ///< Lower-case hex.
  std::string build_key;  ///< Equal keys mean equal `compiled`.
  wire::CompiledProgram compiled;
};

/// What a session asks of the allowlist. Safe to call from any thread.
class ProgramSource {
 public:
  virtual ~ProgramSource() = default;

  /// May run the compiler. A refusal says what the owner would type.
  virtual std::shared_ptr<const AllowedProgram> resolve(const wire::ProgramRef& wanted, const wire::Device& device) = 0;
  /// Changes whenever the allowlist does. Cheap enough to call for every list.
  virtual std::uint64_t generation() const = 0;
  /// Throws `not_allowed` unless the kernel is allowed now, in the form that it was compiled in.
  virtual void require_allowed(const AllowedProgram& program, const wire::Kernel& kernel) const = 0;
};

}  // namespace clpool
