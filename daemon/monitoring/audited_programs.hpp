#pragma once

#include <fmt/core.h>

#include "daemon/monitoring/audit.hpp"
#include "worker/allowlist/program_source.hpp"

namespace clpool {

/// The allowlist as one session sees it. A session asks about a kernel only when it first runs it, and again once the
/// allowlist has changed, so the log costs its other lists nothing.
class AuditedPrograms : public ProgramSource {
 public:
  AuditedPrograms(ProgramSource& programs, Actor user, const wire::Device& device)
      : programs_(programs), user_(user), device_(device) {}

  std::shared_ptr<const AllowedProgram> resolve(const wire::ProgramRef& wanted, const wire::Device& device) override {
    try {
      return programs_.resolve(wanted, device);
    } catch (const Error& error) {
      audit_error("refused", user_, error);
      throw;
    }
  }

  std::uint64_t generation() const override { return programs_.generation(); }

  void require_allowed(const AllowedProgram& program, const wire::Kernel& kernel) const override {
    programs_.require_allowed(program, kernel);
    audit("ran", user_, fmt::format("{}, digest {}, on device {}", kernel.name(), program.digest, device_.index()));
  }

 private:
  ProgramSource& programs_;
  Actor user_;
  const wire::Device& device_;
};

}  // namespace clpool
