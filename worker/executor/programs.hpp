#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "common/kernel/footprint.hpp"
#include "proto/executor.pb.h"
#include "proto/session.pb.h"
#include "worker/executor/opencl.hpp"

namespace clpool {

struct Variant {
  Proof proof = Proof::none;
  bool strict = false;
  bool no_offsets = false;
  bool windows = false;  ///< Its checks keep to the resident part of each range.
  bool aliased = false;  ///< It ignores `restrict`.

  auto operator<=>(const Variant&) const = default;
};

/// A rewritten source, with those of its variants that the driver has built so far.
class BuiltProgram {
 public:
  /// Builds the variant that is likeliest to be wanted, and takes the kernels' limits from it.
  BuiltProgram(cl::Context context, cl::Device device, const wire::LoadProgram& load);

  const std::string& build_key() const { return build_key_; }
  const wire::CompiledProgram& compiled() const { return compiled_; }
  bool has(Variant variant) const { return variants_.contains(variant); }
  /// Builds the variant if it must.
  cl::Kernel& kernel(std::uint32_t index, Variant variant);
  /// Whether the kernel's last run was brief.
  const std::shared_ptr<bool>& brief(std::uint32_t index) const { return brief_[index]; }

 private:
  std::vector<cl::Kernel> build(Variant variant) const;

  cl::Context context_;
  cl::Device device_;
  std::string build_key_;
  wire::CompiledProgram compiled_;
  std::map<Variant, std::vector<cl::Kernel>> variants_;
  std::vector<std::shared_ptr<bool>> brief_;
};

/// The session's programs, and recent builds for the sessions to come. One thread loads while another runs lists.
class Programs {
 public:
  Programs(cl::Context context, cl::Device device) : context_(std::move(context)), device_(std::move(device)) {}

  wire::OpenedProgram load(const wire::LoadProgram& request);
  std::shared_ptr<BuiltProgram> at(std::uint64_t id) const;
  void forget(std::uint64_t id);
  void forget_all();

 private:
  cl::Context context_;
  cl::Device device_;
  std::list<std::shared_ptr<BuiltProgram>> recent_;  ///< The loading thread's alone.
  mutable std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::shared_ptr<BuiltProgram>> open_;
};

}  // namespace clpool
