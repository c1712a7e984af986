#include "worker/allowlist/fitness.hpp"

#include <algorithm>
#include <set>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/kernel/obstacle.hpp"
#include "worker/allowlist/compile.hpp"

namespace clpool {
namespace {

const wire::Device& stand_in_device() {
  static const auto device = generic_device();
  return device;
}

/// If a missing float type is all that keeps the source from compiling, says so in place of the compiler's errors.
void explain_by_float_types(DeviceBuild& build, BuildCache& cache, const wire::AllowedSource& source) {
  try {
    const auto program = cache.get(source, with_every_float(*build.device));
    for (const auto& kernel : program->compiled.kernels()) {
      auto missing = lack_of_doubles(kernel, *build.device).or_else([&] { return obstacle_to(kernel, *build.device); });
      if (missing && kernel.obstacle().empty()) {
        build = {build.device, program, std::move(missing)};
        return;
      }
    }
  } catch (const Error&) {
    // The first failure stands.
  }
}

}  // namespace

std::optional<Error> DeviceBuild::obstacle(const std::string& kernel) const {
  if (failure) return failure;
  if (const auto* found = find_kernel(*program, kernel)) return obstacle_to(*found, *device);
  std::vector<std::string> names;
  for (const auto& other : program->compiled.kernels()) names.push_back(other.name());
  std::string hint = suggestion(kernel, names);
  if (hint.empty() && !device->fp64()) hint = "; one under `#ifdef cl_khr_fp64` needs `--f64 emulate` there";
  return Error(ErrorKind::not_allowed, fmt::format("the source has no kernel \"{}\" on {}{}", printable(kernel),
                                                   printable(device->name()), hint));
}

DeviceBuild build_for(BuildCache& cache, const wire::AllowedSource& source, const wire::Device& device) {
  DeviceBuild build{&device};
  try {
    build.program = cache.get(source, device);
  } catch (const Error& error) {
    build.failure = error;
    if (!device.fp64() || !device.fp16()) explain_by_float_types(build, cache, source);
  }
  return build;
}

std::vector<DeviceBuild> build_for_all(BuildCache& cache, const wire::AllowedSource& source,
                                       std::span<const wire::Device> devices) {
  std::vector<DeviceBuild> builds;
  for (const auto& device : devices.empty() ? std::span(&stand_in_device(), 1) : devices)
    builds.push_back(build_for(cache, source, device));
  return builds;
}

const wire::Kernel* find_kernel(const AllowedProgram& program, std::string_view name) {
  const auto& kernels = program.compiled.kernels();
  const auto found =
      std::find_if(kernels.begin(), kernels.end(), [&](const auto& each) { return each.name() == name; });
  return found == kernels.end() ? nullptr : &*found;
}

std::vector<const wire::Kernel*> kernels_of(std::span<const DeviceBuild> builds) {
  std::vector<const wire::Kernel*> kernels;
  std::set<std::string_view> seen;
  for (const auto& build : builds) {
    if (!build.program) continue;
    for (const auto& kernel : build.program->compiled.kernels()) {
      if (seen.insert(kernel.name()).second) kernels.push_back(&kernel);
    }
  }
  return kernels;
}

wire::KernelListing::Entry& list_kernel(wire::KernelListing& listing, const wire::AllowedSource& source,
                                        const std::string& name) {
  auto& entry = *listing.add_entries();
  entry.mutable_kernel()->set_name(name);
  entry.set_digest(source.digest());
  entry.set_file(source.source().name());
  *entry.mutable_options() = source.source().options();
  entry.set_author(source.author());
  return entry;
}

void list_source(wire::KernelListing& listing, const wire::AllowedSource& source, std::span<const DeviceBuild> builds) {
  const auto kernels = kernels_of(builds);
  if (kernels.empty() && builds.front().failure) {
    const auto name = source.kernels().empty() ? "" : source.kernels(0);
    list_kernel(listing, source, name).add_problems(builds.front().failure->what());
  }
  for (const auto* kernel : kernels) {
    if (has_name(source.withdrawn(), kernel->name())) continue;
    auto& entry = list_kernel(listing, source, kernel->name());
    *entry.mutable_kernel() = *kernel;
    entry.mutable_kernel()->clear_footprint();
    for (const auto& build : builds) {
      if (build.device == &stand_in_device()) {
        if (kernel->refused()) entry.add_problems(kernel->obstacle());
      } else if (const auto obstacle = build.obstacle(kernel->name())) {
        entry.add_problems(obstacle->what());
      } else {
        entry.add_devices(build.device->index());
      }
    }
  }
  // The rest exist only in sessions that emulate doubles.
  if (builds.front().failure || builds.front().device->fp64()) return;
  for (const auto& name : source.kernels()) {
    if (has_name(source.withdrawn(), name) || std::ranges::contains(kernels, name, &wire::Kernel::name)) continue;
    list_kernel(listing, source, name).add_problems(builds.front().obstacle(name)->what());
  }
}

}  // namespace clpool
