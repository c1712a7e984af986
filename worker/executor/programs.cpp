#include "worker/executor/programs.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "worker/launch_abi.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_recent_builds = 64;

}  // namespace

BuiltProgram::BuiltProgram(cl::Context context, cl::Device device, const wire::LoadProgram& load)
    : context_(std::move(context)),
      device_(std::move(device)),
      build_key_(load.build_key()),
      compiled_(load.program()) {
  const bool provable = std::ranges::all_of(compiled_.kernels(), [](const wire::Kernel& kernel) {
    return kernel.footprint().complete() && !kernel.always_checked();
  });
  const Variant likely{.proof = provable ? Proof::all : Proof::none,
                       .no_offsets = (device_.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) != 0};
  for (int i = 0; i < compiled_.kernels_size(); ++i) {
    const cl::Kernel& built = kernel(static_cast<std::uint32_t>(i), likely);
    brief_.push_back(std::make_shared<bool>(false));
    if (built() == nullptr) continue;
    auto& description = *compiled_.mutable_kernels(i);
    description.set_group_multiple(built.getWorkGroupInfo<CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE>(device_));
    // In item loops the driver's groups are not the kernel's, and the compiler has set the limits.
    if (description.item_loops()) continue;
    description.set_max_group_items(built.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device_));
    description.set_private_memory(built.getWorkGroupInfo<CL_KERNEL_PRIVATE_MEM_SIZE>(device_));
  }
}

std::vector<cl::Kernel> BuiltProgram::build(Variant variant) const {
  cl_int status = CL_SUCCESS;
  const cl::Program program(context_, compiled_.text(), false, &status);
  check(status, "making a program");
  const std::string options = compiled_.options() + (variant.strict ? option_strict : compiled_.relaxed_options()) +
                              option_for(variant.proof) + (variant.no_offsets ? option_no_offsets : "") +
                              (variant.windows ? option_windows : "") + (variant.aliased ? option_aliased : "");
  // PoCL's build can fail when another executor writes the same program to its cache at that moment.
  constexpr int most_tries = 3;
  for (int tries = 1; program.build(device_, options.c_str()) != CL_SUCCESS; ++tries) {
    if (tries < most_tries) continue;
    fail(ErrorKind::build_failed, "the device's driver could not build the kernel:\n{}",
         program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  }
  std::vector<cl::Kernel> kernels;
  for (const auto& description : compiled_.kernels()) {
    const std::string name = entry_name(std::ssize(kernels));
    // The compiler has left out a kernel with an obstacle, and the validator refuses to run it.
    kernels.push_back(description.obstacle().empty() ? cl::Kernel(program, name.c_str(), &status) : cl::Kernel());
    check(status, "making a kernel");
  }
  return kernels;
}

cl::Kernel& BuiltProgram::kernel(std::uint32_t index, Variant variant) {
  auto built = variants_.find(variant);
  if (built == variants_.end()) built = variants_.emplace(variant, build(variant)).first;
  return built->second[index];
}

wire::OpenedProgram Programs::load(const wire::LoadProgram& request) {
  wire::OpenedProgram reply;
  try {
    const auto found = std::ranges::find(recent_, request.build_key(), &BuiltProgram::build_key);
    if (found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
    } else {
      recent_.push_front(std::make_shared<BuiltProgram>(context_, device_, request));
      if (recent_.size() > max_recent_builds) recent_.pop_back();
    }
    *reply.mutable_kernels() = recent_.front()->compiled().kernels();
    const std::lock_guard lock(mutex_);
    open_[request.id()] = recent_.front();
  } catch (const Error& error) {
    to_wire(error, *reply.mutable_failure());
  }
  return reply;
}

std::shared_ptr<BuiltProgram> Programs::at(std::uint64_t id) const {
  const std::lock_guard lock(mutex_);
  return open_.at(id);
}

void Programs::forget(std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  open_.erase(id);
}

void Programs::forget_all() {
  const std::lock_guard lock(mutex_);
  open_.clear();
}

}  // namespace clpool
