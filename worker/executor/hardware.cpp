#include "worker/executor/hardware.hpp"

namespace clpool {
namespace {

template <class Value>
std::optional<Value> optional_info(const cl::Device& device, cl_device_info query) {
  Value value{};
  if (clGetDeviceInfo(device(), query, sizeof value, &value, nullptr) != CL_SUCCESS) return {};
  return value;
}

std::optional<Hardware::PciAddress> pci_address(const cl::Device& device) {
  // Intel's driver, NVIDIA's and rusticl, each in its later releases.
  if (const auto pci = optional_info<cl_device_pci_bus_info_khr>(device, CL_DEVICE_PCI_BUS_INFO_KHR))
    return {{pci->pci_domain, pci->pci_bus, pci->pci_device, pci->pci_function}};

  if (const auto amd = optional_info<cl_device_topology_amd>(device, CL_DEVICE_TOPOLOGY_AMD);
      amd && amd->raw.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD) {
    const auto number = [](cl_char byte) { return cl_uint{static_cast<cl_uchar>(byte)}; };
    return {{std::nullopt, number(amd->pcie.bus), number(amd->pcie.device), number(amd->pcie.function)}};
  }

  // No header has NVIDIA's older queries. A slot is a device and, in its lowest three bits, a function.
  constexpr cl_device_info nvidia_bus = 0x4008;
  constexpr cl_device_info nvidia_slot = 0x4009;
  constexpr cl_device_info nvidia_domain = 0x400a;
  const auto bus = optional_info<cl_uint>(device, nvidia_bus);
  const auto slot = optional_info<cl_uint>(device, nvidia_slot);
  if (!bus || !slot) return {};
  return {{optional_info<cl_uint>(device, nvidia_domain), *bus, *slot >> 3U, *slot & 7U}};
}

}  // namespace

DriverKind driver_kind(const cl::Platform& platform) {
  const auto name = platform.getInfo<CL_PLATFORM_NAME>();
  if (name == "rusticl") return DriverKind::rusticl;
  return name == "Clover" ? DriverKind::clover : DriverKind::vendors;
}

Hardware::Hardware(const cl::Device& device, wire::Device::Kind kind, DriverKind driver)
    : kind_(kind),
      driver_(driver),
      vendor_(device.getInfo<CL_DEVICE_VENDOR_ID>()),
      address_(kind == wire::Device::CPU ? std::nullopt : pci_address(device)) {}

bool Hardware::repeats(const Hardware& earlier) const {
  if (kind_ != earlier.kind_) return false;
  if (kind_ == wire::Device::CPU) return true;
  // Clover and early releases of rusticl give no address, and drive the same cards as the vendor's driver does.
  if (!address_ || !earlier.address_) return driver_ != DriverKind::vendors && vendor_ == earlier.vendor_;
  const auto& here = *address_;
  const auto& there = *earlier.address_;
  if (here.bus != there.bus || here.device != there.device || here.function != there.function) return false;
  return here.domain && there.domain ? here.domain == there.domain : vendor_ == earlier.vendor_;
}

}  // namespace clpool
