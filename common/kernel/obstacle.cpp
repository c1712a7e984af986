#include "common/kernel/obstacle.hpp"

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "proto/device.pb.h"
#include "proto/kernel.pb.h"

namespace clpool {

std::optional<Error> obstacle_to(const wire::Kernel& kernel, const wire::Device& device) {
  if (!kernel.obstacle().empty())
    return Error(kernel.refused() ? ErrorKind::build_failed : ErrorKind::unsupported, printable(kernel.obstacle()));
  const bool doubles = kernel.needs_fp64() && !device.fp64();
  if (!doubles && (!kernel.needs_fp16() || device.fp16())) return std::nullopt;
  return Error(ErrorKind::unsupported,
               fmt::format("kernel \"{}\" needs {}, which {} lacks", printable(kernel.name()),
                           doubles ? "doubles (fp64)" : "half arithmetic (fp16)", printable(device.name())));
}

}  // namespace clpool
