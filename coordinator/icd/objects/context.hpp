#pragma once

#include "coordinator/icd/api/object.hpp"
#include "coordinator/icd/scheduling/stream.hpp"

namespace clpool::icd {

struct Context : Object<Context, _cl_context, CL_INVALID_CONTEXT> {
  ~Context();

  /// Throws unless the device is one of the context's.
  Stream& stream_of(cl_device_id device) const;
  /// Waits for the issued commands that read or write that memory. It cannot wait for held ones, as the caller may be
  /// the one to set their user event.
  void await_transfers(const HostSpan& memory) const;
  void on_release(bool last) const {
    if (last) await_transfers(HostSpan::everything());
  }

  std::vector<cl_context_properties> properties;
  std::shared_ptr<Reporter> reporter = std::make_shared<Reporter>();
  std::vector<std::shared_ptr<Stream>> streams;  ///< One for each device.
  Farewells farewells;
};

}  // namespace clpool::icd
