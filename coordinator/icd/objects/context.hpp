#pragma once

#include "coordinator/icd/api/object.hpp"
#include "coordinator/icd/scheduling/stream.hpp"

namespace clpool::icd {

struct Context : Object<Context, _cl_context, CL_INVALID_CONTEXT> {
  ~Context() { reporter->forget_callback(); }

  /// Throws unless the device is one of the context's.
  Stream& stream_of(cl_device_id device) const;

  std::vector<cl_context_properties> properties;
  std::shared_ptr<Reporter> reporter = std::make_shared<Reporter>();
  std::vector<std::shared_ptr<Stream>> streams;  ///< One for each device.
  Farewells farewells;
};

}  // namespace clpool::icd
