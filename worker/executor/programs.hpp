#pragma once

#include <atomic>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "common/kernel/footprint.hpp"
#include "proto/device.pb.h"
#include "proto/executor.pb.h"
#include "proto/session.pb.h"
#include "worker/executor/build_threads.hpp"
#include "worker/executor/opencl.hpp"

namespace clpool {

struct Variant {
  Proof proof;
  bool strict = false;
  bool no_offsets = false;
  bool windows = false;  ///< Its checks keep to the resident part of each range.
  bool aliased = false;  ///< It ignores `restrict`.

  /// Whether it does all that `wanted` does, perhaps with more checks.
  bool serves(const Variant& wanted) const;
};

/// One variant of one kernel, which the driver may still be building.
struct Build {
  Variant variant;
  std::shared_future<cl::Kernel> future;  ///< Throws the driver's refusal.
  cl::Kernel kernel;                      ///< Null until the main thread has had it from the future.
  std::atomic<bool> failed = false;
};

/// What the main thread has learnt of one kernel.
struct KernelState {
  std::shared_ptr<bool> brief = std::make_shared<bool>(false);  ///< Whether its last run was.
  std::unordered_map<std::string, Proof> proofs;                ///< Of recent dispatches, by all that they depend on.
};

/// A rewritten source, and the builds of its kernels. Each kernel is built by itself, when a dispatch needs it.
class BuiltProgram {
 public:
  BuiltProgram(cl::Context context, cl::Device device, const wire::Device& description, BuildThreads& threads,
               const wire::LoadProgram& load);

  const std::string& build_key() const { return build_key_; }
  const wire::CompiledProgram& compiled() const { return *compiled_; }
  KernelState& state(std::uint32_t kernel) { return kernels_[kernel]; }
  /// Starts it if it must. It may have more checks than were asked for.
  std::shared_ptr<Build> build(std::uint32_t kernel, Variant variant);
  /// The one that a dispatch is likeliest to need.
  std::shared_ptr<Build> likely_build(std::uint32_t kernel);

 private:
  void find_limits(const wire::Device& device);

  cl::Context context_;
  cl::Device device_;
  BuildThreads& threads_;
  std::string build_key_;
  std::shared_ptr<wire::CompiledProgram> compiled_;
  bool on_gpu_;
  std::vector<KernelState> kernels_;
  std::mutex mutex_;
  std::vector<std::vector<std::shared_ptr<Build>>> builds_;  ///< By kernel.
};

/// The session's programs, and recent builds for the sessions to come. One thread loads while another runs lists.
class Programs {
 public:
  Programs(cl::Context context, cl::Device device, const wire::Device& description)
      : context_(std::move(context)), device_(std::move(device)), description_(description), threads_(description) {}

  wire::OpenedProgram load(const wire::LoadProgram& request);
  /// Null once it is forgotten.
  std::shared_ptr<BuiltProgram> find(std::uint64_t id) const;
  void forget(std::uint64_t id);
  void forget_all();

 private:
  cl::Context context_;
  cl::Device device_;
  const wire::Device& description_;
  BuildThreads threads_;
  std::list<std::shared_ptr<BuiltProgram>> recent_;  ///< The loading thread's alone.
  mutable std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::shared_ptr<BuiltProgram>> open_;
};

/// The driver does not say why a build failed, and only a new executor can give it another folder for its cache.
inline constexpr const char* full_disk_message =
    "the worker's disk has filled up; try again, and have its owner free some space";

}  // namespace clpool
