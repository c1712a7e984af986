#include "worker/executor/programs.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "worker/launch_abi.hpp"
#include "worker/sandbox/driver_cache.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_recent_programs = 128;
/// Past this many, a kernel's dispatches make do with more checks than they need.
constexpr std::size_t max_builds_per_kernel = 6;

struct GroupLimits {
  std::uint64_t items;
  std::uint64_t multiple;
};

/// Those that the driver gives for every kernel, if it is known to. Then nothing need be built to learn them.
std::optional<GroupLimits> limits_of_every_kernel(const wire::Device& device) {
  // 256 items fit with the most registers that an item can have.
  if (device.platform() == "NVIDIA CUDA") return GroupLimits{256, 32};
  if (device.kind() == wire::Device::CPU) return GroupLimits{device.max_group_items(), 8};
  return {};
}

cl::Kernel build_kernel(const cl::Context& context, const cl::Device& device, const wire::CompiledProgram& compiled,
                        std::uint32_t kernel, const Variant& variant) {
  cl_int status = CL_SUCCESS;
  const cl::Program program(context, compiled.text(), false, &status);
  check(status, "making a program");
  const std::string options = compiled.options() + (variant.strict ? option_strict : compiled.relaxed_options()) +
                              option_only(kernel) + option_for(variant.proof) +
                              (variant.no_offsets ? option_no_offsets : "") + (variant.windows ? option_windows : "") +
                              (variant.aliased ? option_aliased : "");
  // PoCL's build can fail when another executor writes the same program to its cache at that moment.
  constexpr int most_tries = 3;
  for (int tries = 1; program.build(device, options.c_str()) != CL_SUCCESS; ++tries) {
    if (tries < most_tries) continue;
    fail(ErrorKind::build_failed, "the device's driver could not build the kernel:\n{}",
         program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device));
  }
  cl::Kernel built(program, entry_name(kernel).c_str(), &status);
  check(status, "making a kernel");
  return built;
}

}  // namespace

bool Variant::serves(const Variant& wanted) const {
  // Without checks, nothing reads the windows.
  return wanted.proof.implies(proof) && strict == wanted.strict && no_offsets == wanted.no_offsets &&
         aliased == wanted.aliased && (proof.all || windows == wanted.windows);
}

BuiltProgram::BuiltProgram(cl::Context context, cl::Device device, const wire::Device& description,
                           BuildThreads& threads, const wire::LoadProgram& load)
    : context_(std::move(context)),
      device_(std::move(device)),
      threads_(threads),
      build_key_(load.build_key()),
      compiled_(std::make_shared<wire::CompiledProgram>(load.program())),
      on_gpu_(description.kind() == wire::Device::GPU),
      kernels_(static_cast<std::size_t>(compiled_->kernels_size())),
      builds_(kernels_.size()) {
  find_limits(description);
}

void BuiltProgram::find_limits(const wire::Device& device) {
  const auto known = limits_of_every_kernel(device);
  std::vector<std::pair<wire::Kernel*, std::shared_future<cl::Kernel>>> asked;
  for (std::uint32_t index = 0; index < kernels_.size(); ++index) {
    wire::Kernel& kernel = *compiled_->mutable_kernels(static_cast<int>(index));
    // The compiler has left out a kernel with an obstacle, and the validator refuses to run it.
    if (!kernel.obstacle().empty()) continue;
    if (!known) {
      asked.emplace_back(&kernel, likely_build(index)->future);
      continue;
    }
    kernel.set_group_multiple(known->multiple);
    // In item loops the driver's groups are not the kernel's, and the compiler has set the limit.
    if (kernel.item_loops()) continue;
    const auto& sizes = kernel.required_group();
    kernel.set_max_group_items(sizes.empty() ? known->items : sizes[0] * sizes[1] * sizes[2]);
  }
  for (const auto& [kernel, future] : asked) {
    const cl::Kernel& built = future.get();
    kernel->set_group_multiple(built.getWorkGroupInfo<CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE>(device_));
    if (kernel->item_loops()) continue;
    kernel->set_max_group_items(built.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device_));
    kernel->set_private_memory(built.getWorkGroupInfo<CL_KERNEL_PRIVATE_MEM_SIZE>(device_));
  }
}

std::shared_ptr<Build> BuiltProgram::likely_build(std::uint32_t kernel) {
  return build(kernel, {.proof = likely_proof(compiled_->kernels(static_cast<int>(kernel))), .no_offsets = on_gpu_});
}

std::shared_ptr<Build> BuiltProgram::build(std::uint32_t kernel, Variant variant) {
  const std::lock_guard lock(mutex_);
  auto& builds = builds_[kernel];
  std::erase_if(builds, [](const auto& build) { return build->failed.load(); });
  for (const auto& build : builds)
    if (build->variant.serves(variant) && build->variant.proof == variant.proof) return build;
  if (builds.size() >= max_builds_per_kernel && !variant.proof.all) {
    for (const auto& build : builds)
      if (build->variant.serves(variant)) return build;
    variant.proof = {};
  }
  const auto build = builds.emplace_back(std::make_shared<Build>(std::move(variant)));
  std::promise<cl::Kernel> promise;
  build->future = promise.get_future();
  threads_.start([context = context_, device = device_, compiled = compiled_, kernel, build,
                  promise = std::move(promise)](bool dropped) mutable {
    try {
      if (dropped) fail(ErrorKind::cancelled, "the kernel's build was dropped, as its session has ended");
      promise.set_value(build_kernel(context, device, *compiled, kernel, build->variant));
    } catch (...) {
      build->failed = true;
      promise.set_exception(std::current_exception());
    }
    if (!dropped) trim_driver_cache();
  });
  return build;
}

wire::OpenedProgram Programs::load(const wire::LoadProgram& request) {
  wire::OpenedProgram reply;
  try {
    const auto found = std::ranges::find(recent_, request.build_key(), &BuiltProgram::build_key);
    if (found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
    } else {
      recent_.push_front(std::make_shared<BuiltProgram>(context_, device_, description_, threads_, request));
      if (recent_.size() > max_recent_programs) recent_.pop_back();
    }
    const auto& kernels = *reply.mutable_kernels() = recent_.front()->compiled().kernels();
    const auto named = std::ranges::find(kernels, request.kernel(), &wire::Kernel::name);
    if (named != kernels.end() && named->obstacle().empty())
      recent_.front()->likely_build(static_cast<std::uint32_t>(named - kernels.begin()))->future.get();
    const std::lock_guard lock(mutex_);
    open_[request.id()] = recent_.front();
  } catch (const Error& error) {
    to_wire(error, *reply.mutable_failure());
  }
  return reply;
}

std::shared_ptr<BuiltProgram> Programs::find(std::uint64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(id);
  return found != open_.end() ? found->second : nullptr;
}

void Programs::forget(std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  open_.erase(id);
}

void Programs::forget_all() {
  threads_.drop_waiting();
  const std::lock_guard lock(mutex_);
  open_.clear();
}

}  // namespace clpool
