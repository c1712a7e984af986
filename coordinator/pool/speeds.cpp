#include "coordinator/pool/speeds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <clpool/error.hpp>
#include <cmath>
#include <fstream>

#include "common/base/files.hpp"
#include "common/state/home.hpp"

namespace clpool {
namespace {

constexpr std::string_view speeds_heading = "clpool speeds 1";
constexpr double assumed_link_speed = 1e9;

std::string speeds_key(const Device& device) {
  return fmt::format("{}:{} {} x{}{}", device.node, device.index, device.name, device.compute_units,
                     device.emulates_f64 ? " emulating doubles" : "");
}

double lanes_of_a_compute_unit(const Device& device) {
  if (device.kind != DeviceKind::gpu) return device.kind == DeviceKind::cpu ? 4 : 1;
  // Intel counts execution units, where the others count multiprocessors.
  return device.vendor.starts_with("Intel") ? 8 : 128;
}

}  // namespace

Speeds::Speeds(const std::filesystem::path& file) {
  std::ifstream lines(file);
  std::string key;
  if (!std::getline(lines, key) || key != speeds_heading) return;
  for (Known known; lines >> known.device >> known.link >> std::ws && std::getline(lines, key);) known_[key] = known;
}

void Speeds::rate(Device& device, std::uint32_t clock_mhz) const {
  const auto found = known_.find(speeds_key(device));
  const Known known = found != known_.end() ? found->second : Known{};
  const double by_size =
      std::max(device.compute_units, 1U) * lanes_of_a_compute_unit(device) * 1e6 * (clock_mhz > 0 ? clock_mhz : 1000);
  // Within bounds, so that a device that once was busy is still tried again.
  device.speed = known.device > 0 ? std::clamp(known.device, by_size / 8, by_size * 8) : by_size;
  device.link_speed = known.link > 0 ? known.link : assumed_link_speed;
}

void Speeds::add(std::span<const Device> measured) {
  const auto blend = [](double& known, double fresh) {
    if (fresh > 0 && std::isfinite(fresh)) known = known > 0 ? (known + fresh) / 2 : fresh;
  };
  for (const Device& device : measured) {
    Known& known = known_[speeds_key(device)];
    blend(known.device, device.speed);
    blend(known.link, device.link_speed);
  }
}

void Speeds::save(const std::filesystem::path& file) const {
  std::string text = std::string(speeds_heading) + '\n';
  for (const auto& [key, known] : known_) text += fmt::format("{:.4g} {:.4g} {}\n", known.device, known.link, key);
  try {
    create_private_folder(file.parent_path());
    AtomicFile saved(file);
    saved.write(text);
    saved.commit();
  } catch (const Error&) {
    // The job has succeeded, and the next can do without.
  }
}

}  // namespace clpool
