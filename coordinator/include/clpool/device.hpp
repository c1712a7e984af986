#pragma once

#include <array>
#include <clpool/pixel_format.hpp>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace clpool {

enum class DeviceKind { other, cpu, gpu };

/// What a device's kernels can do with one type of image in one format.
struct ImageSupport {
  ImageType type{};
  ImageFormat format;
  bool readable = false;
  bool writable = false;
};

struct Device {
  std::string node;
  std::uint32_t index = 0;  ///< Its place among the node's devices.
  std::string name;
  std::string vendor;
  std::string driver_version;
  DeviceKind kind = DeviceKind::other;
  std::vector<std::string> extensions;
  bool fp64 = false;
  bool emulates_f64 = false;  ///< Its doubles are computed with integers.
  bool fp16 = false;
  bool strict_floats = false;
  std::string problem;  ///< What it failed in the conformance suite, and what follows from that.

  /// As this node's earlier jobs have found them, or else as the device's size suggests. Only `Pool::devices` gives
  /// them.
  double speed = 0;       ///< In operations a second.
  double link_speed = 0;  ///< In bytes a second.

  std::uint32_t compute_units = 0;
  std::uint64_t memory = 0;
  std::uint64_t memory_limit = 0;  ///< What its owner lets a member use.
  std::uint64_t cached_bytes = 0;  ///< Of `Needs::contents`, those that its node seems to have.
  std::uint64_t max_allocation = 0;
  std::uint64_t local_memory = 0;
  std::uint64_t constant_memory = 0;
  std::uint64_t max_group_items = 0;
  std::array<std::uint64_t, 3> max_group_size{};
  std::vector<ImageSupport> image_formats;  ///< Empty if it has no images.

  /// The bytes that the device's own driver gives for each clGetDeviceInfo query.
  std::map<std::uint32_t, std::string> properties;
};

}  // namespace clpool
