#include "common/state/device_choice.hpp"

#include <cstring>

namespace clpool {

bool device_fits(const wire::Device& device, std::size_t place, const std::string& choice) {
  if (choice == "all") return true;
  if (choice == "gpu") return device.kind() == wire::Device::GPU;
  if (choice == "cpu") return device.kind() == wire::Device::CPU;
  if (choice.size() <= 2 && choice.find_first_not_of("0123456789") == std::string::npos)
    return choice == std::to_string(place);
  return ::strcasestr(device.name().c_str(), choice.c_str()) != nullptr;
}

}  // namespace clpool
