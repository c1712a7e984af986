#pragma once

#include "coordinator/icd/api/object.hpp"
#include "coordinator/icd/scheduling/stream.hpp"

namespace clpool::icd {

class CommandQueue;

struct Context : Object<Context, _cl_context, CL_INVALID_CONTEXT> {
  ~Context();

  /// The device's first stream. Throws unless the device is one of the context's.
  Stream& stream_of(cl_device_id device) const;
  /// A sibling for that stream, in a session that nothing else uses, or null if there is no such session. It may wait.
  Stream* add_sibling(const Stream& first);
  std::vector<Stream*> all_streams() const;
  /// Waits for the issued commands that read or write that memory. It cannot wait for held ones, as the caller may be
  /// the one to set their user event.
  void await_transfers(const HostSpan& memory) const;
  void on_release(bool last) const {
    if (last) await_transfers(HostSpan::everything());
  }

  std::vector<cl_context_properties> properties;
  std::shared_ptr<Reporter> reporter = std::make_shared<Reporter>();
  std::vector<std::shared_ptr<Stream>> streams;  ///< The first on each device.
  std::vector<std::shared_ptr<Stream>> later_streams;
  std::vector<CommandQueue*> queues;  ///< Those that have a stream, and that the program has not released.
  Farewells farewells;
};

}  // namespace clpool::icd
