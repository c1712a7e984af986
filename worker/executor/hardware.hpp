#pragma once

// Telling that two drivers offer the same processor or card.

#include <optional>

#include "proto/device.pb.h"
#include "worker/executor/opencl.hpp"

namespace clpool {

/// In the order of preference. The last two are Mesa's.
enum class DriverKind { vendors, rusticl, clover };

DriverKind driver_kind(const cl::Platform& platform);

class Hardware {
 public:
  struct PciAddress {
    std::optional<cl_uint> domain;  ///< AMD's driver does not tell.
    cl_uint bus = 0;
    cl_uint device = 0;
    cl_uint function = 0;
  };

  Hardware(const cl::Device& device, wire::Device::Kind kind, DriverKind driver);

  /// Whether this is `earlier` again, which a preferred driver has offered.
  bool repeats(const Hardware& earlier) const;

 private:
  wire::Device::Kind kind_;
  DriverKind driver_;
  cl_uint vendor_;
  std::optional<PciAddress> address_;
};

}  // namespace clpool
