#include "worker/conformance/gate.hpp"

#include <spdlog/spdlog.h>

#include <future>

#include "common/base/crypto.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/state/home.hpp"
#include "worker/allowlist/compile.hpp"
#include "worker/conformance/trial.hpp"

namespace clpool {
namespace {

/// An empty file of this name stands for a pass.
std::string pass_name(const wire::Device& device, bool strict) {
  return hex(sha256(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", device.platform(), device.name(), device.driver_version(),
                                strict, compiler_build(), conformance_suite())));
}

void remember_pass(const std::filesystem::path& file) {
  try {
    create_private_folder(file.parent_path());
    AtomicFile(file).commit();
  } catch (const std::runtime_error& error) {
    spdlog::debug("a device's pass was not stored: {}", printable(error.what()));
  }
}

void judge(wire::Device& device, const std::filesystem::path& folder) {
  std::optional<Trial> trial;
  const auto failure_in = [&](bool strict) -> std::optional<std::string> {
    const auto pass = folder / pass_name(device, strict);
    if (std::error_code unreadable; std::filesystem::exists(pass, unreadable)) return {};
    try {
      if (!trial) trial.emplace(device);
      if (auto failure = trial->first_failure(strict)) return failure;
    } catch (const Error& error) {
      return printable(error.what());
    }
    remember_pass(pass);
    return {};
  };
  if (const auto failure = failure_in(false)) {
    device.set_problem(fmt::format("it failed the conformance suite, so it takes no jobs: {}", *failure));
    device.set_withheld(true);
  } else if (const auto strict_failure = device.strict_floats() ? failure_in(true) : std::nullopt) {
    device.set_problem(
        fmt::format("strict floats are off, as it failed that part of the conformance suite: {}", *strict_failure));
    device.set_strict_floats(false);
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
