#include "worker/conformance/gate.hpp"

#include <spdlog/spdlog.h>

#include <future>

#include "common/base/crypto.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/state/home.hpp"
#include "worker/allowlist/compile.hpp"
#include "worker/conformance/trial.hpp"
#include "worker/launch_abi.hpp"

namespace clpool {
namespace {

/// An empty file of this name stands for a pass.
std::string pass_name(const wire::Device& device, std::string_view kernel) {
  return hex(sha256(fmt::format("{}\n{}\n{}\n{} {} {}\n{}\n{}", device.platform(), device.name(),
                                device.driver_version(), kernel, static_cast<int>(device.group_form()),
                                device.cuts_loops(), compiler_build(), conformance_suite())));
}

void remember_pass(const std::filesystem::path& file) {
  try {
    create_private_folder(file.parent_path());
    AtomicFile(file).commit();
  } catch (const std::runtime_error& error) {
    spdlog::debug("a device's pass was not stored: {}", printable(error.what()));
  }
}

/// Runs the suite's kernels on a device as it is described at that moment, unless they have passed before.
class Examiner {
 public:
  Examiner(const wire::Device& device, std::filesystem::path folder) : device_(device), folder_(std::move(folder)) {}

  std::optional<std::string> failure_in(std::string_view kernel) {
    const auto pass = folder_ / pass_name(device_, kernel);
    if (std::error_code unreadable; std::filesystem::exists(pass, unreadable)) return {};
    std::optional<std::string> failure;
    try {
      if (!trial_ || tried_ != pass_name(device_, "")) trial_.emplace(device_);
      tried_ = pass_name(device_, "");
      failure = trial_->first_failure(kernel);
    } catch (const Error& error) {
      failure = printable(error.what());
      trial_.reset();
    }
    if (!failure) remember_pass(pass);
    return failure;
  }

 private:
  const wire::Device& device_;
  std::filesystem::path folder_;
  std::optional<Trial> trial_;
  std::string tried_;  ///< The description that `trial_` was built for.
};

void add_problem(wire::Device& device, const std::string& problem) {
  device.set_problem(device.problem().empty() ? problem : device.problem() + "; " + problem);
}

/// A driver that ends loops early is of use only if a kernel can tell when it has.
std::optional<std::string> probe_loops(wire::Device& device, Examiner& examiner) {
  // The answer decides the form, so the kernels that need one are left out of this build.
  const auto usual = device.group_form();
  device.set_group_form(wire::Device::NO_FORM);
  auto failure = examiner.failure_in("loops");
  if (!failure) {
    device.set_group_form(usual);
    return {};
  }
  device.set_cuts_loops(true);
  if (examiner.failure_in("loops").value_or("").find(cut_loops_message) == std::string::npos) return failure;
  add_problem(device, "its driver ends long loops early, and a job fails when that happens");
  // Item loops would use up the rounds that it allows.
  device.set_group_form(wire::Device::BARRIERS);
  return {};
}

void probe_groups(wire::Device& device, Examiner& examiner) {
  const auto usual = device.group_form();
  std::optional<std::string> failure;
  for (const auto form : {usual, usual == wire::Device::BARRIERS ? wire::Device::ITEM_LOOPS : wire::Device::BARRIERS}) {
    if (form == wire::Device::ITEM_LOOPS && device.cuts_loops()) continue;
    device.set_group_form(form);
    std::optional<std::string> failed;
    for (const char* kernel : {"groups", "choice", "conjunction", "once"})
      if (!failed) failed = examiner.failure_in(kernel);
    // A GPU runs each item by itself, and may hang on this one.
    if (!failed && device.kind() == wire::Device::CPU) failed = examiner.failure_in("parted");
    if (!failed) return;
    if (!failure) failure = failed;
  }
  device.set_group_form(wire::Device::NO_FORM);
  add_problem(
      device,
      "it takes no kernel with barriers or local memory, as it failed that part of the conformance suite: " + *failure);
}

void judge(wire::Device& device, const std::filesystem::path& folder) {
  Examiner examiner(device, folder);
  auto failure = probe_loops(device, examiner);
  if (!failure) failure = examiner.failure_in("common");
  if (failure) {
    device.set_problem(fmt::format("it failed the conformance suite, so it takes no jobs: {}", *failure));
    device.set_withheld(true);
  } else {
    probe_groups(device, examiner);
    if (const auto strict_failure = device.strict_floats() ? examiner.failure_in("strict") : std::nullopt) {
      add_problem(device, "strict floats are off, as it failed that part of the conformance suite: " + *strict_failure);
      device.set_strict_floats(false);
    }
  }
  if (!device.problem().empty())
    spdlog::warn("{}: {}; another driver may pass", printable(device.name()), device.problem());
}

}  // namespace

void require_admitted(const wire::Device& device) {
  if (device.withheld()) throw Error(ErrorKind::no_device, device.problem());
}

std::vector<wire::Device> pass_gate(std::vector<wire::Device> devices, const std::filesystem::path& cache) {
  std::vector<std::future<void>> trials;
  trials.reserve(devices.size());
  for (auto& device : devices)
    trials.push_back(std::async(std::launch::async, judge, std::ref(device), cache / "conformance"));
  for (auto& trial : trials) trial.get();
  return devices;
}

}  // namespace clpool
