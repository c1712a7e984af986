#pragma once

#include <clpool/device.hpp>
#include <filesystem>
#include <map>
#include <span>

namespace clpool {

/// What this node's jobs have measured of devices and of the links to them. It is a cache: one that is missing or
/// damaged is empty.
class Speeds {
 public:
  Speeds() = default;
  explicit Speeds(const std::filesystem::path& file);

  /// Sets the device's speeds, from its size where nothing has been measured.
  void rate(Device& device, std::uint32_t clock_mhz) const;
  /// Blends in those of the devices' speeds that are not 0.
  void add(std::span<const Device> measured);
  void save(const std::filesystem::path& file) const;

 private:
  struct Known {
    double device = 0;
    double link = 0;
  };
  std::map<std::string, Known> known_;
};

}  // namespace clpool
