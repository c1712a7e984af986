#pragma once

#include "coordinator/icd/objects/context.hpp"

namespace clpool::icd {

class CommandQueue;

/// A user event, or a command's. A command has one only if the program asks for it, or if it is held.
struct EventObject : Object<EventObject, _cl_event, CL_INVALID_EVENT> {
  struct Callback {
    cl_int at;
    void(CL_CALLBACK* function)(cl_event, cl_int, void*);
    void* data;
  };

  /// Runs the callbacks whose events have come far enough.
  static void run_callbacks();

  cl_int status() const { return batch ? batch->status : own_status; }
  /// Returns the last status.
  cl_int wait() const;

  std::shared_ptr<Context> context;
  std::shared_ptr<CommandQueue> queue;  ///< Null for a user event.
  cl_command_type type = CL_COMMAND_USER;
  cl_int own_status = CL_SUBMITTED;
  std::shared_ptr<Batch> batch;  ///< Once the command is issued.
  std::uint32_t command = 0;     ///< Its index there.
  cl_ulong queued = 0;
  std::vector<Callback> callbacks;
};

}  // namespace clpool::icd
