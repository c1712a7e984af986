#include "common/kernel/obstacle.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clpool {

bool uses_images(const wire::Kernel& kernel) {
  return std::ranges::any_of(kernel.parameters(), [](const wire::Parameter& parameter) {
    return parameter.image() != wire::NOT_IMAGE || parameter.is_sampler();
  });
}

std::optional<Error> lack_of_doubles(const wire::Kernel& kernel, const wire::Device& device) {
  if (!kernel.needs_fp64() || device.fp64()) return std::nullopt;
  return Error(
      ErrorKind::unsupported,
      fmt::format("kernel \"{}\" needs doubles (fp64), which {} lacks; `--f64 emulate` computes them with integers",
                  printable(kernel.name()), printable(device.name())));
}

std::optional<Error> obstacle_to(const wire::Kernel& kernel, const wire::Device& device) {
  if (!kernel.obstacle().empty())
    return Error(kernel.refused() ? ErrorKind::build_failed : ErrorKind::unsupported, printable(kernel.obstacle()));
  const char* lacked = kernel.needs_fp16() && !device.fp16()         ? "half arithmetic (fp16)"
                       : !device.has_images() && uses_images(kernel) ? "images"
                                                                     : nullptr;
  if (lacked == nullptr) return std::nullopt;
  return Error(ErrorKind::unsupported, fmt::format("kernel \"{}\" needs {}, which {} lacks", printable(kernel.name()),
                                                   lacked, printable(device.name())));
}

}  // namespace clpool
