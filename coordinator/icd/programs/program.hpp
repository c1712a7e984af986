#pragma once

#include "coordinator/icd/objects/context.hpp"

namespace clpool::icd {

/// A program's state for one device.
struct Build {
  Stream* stream = nullptr;
  cl_build_status status = CL_BUILD_NONE;
  cl_program_binary_type type = CL_PROGRAM_BINARY_TYPE_NONE;
  std::string options;
  std::string log;
  std::string digest;
  std::optional<Source> compiled;  ///< What its binary holds. An executable's of version 1 has only the digest.
  std::optional<Program> program;  ///< Of an executable that has been built.

  /// Finds the source, or else `digest`, on the worker's allowlist. It waits, and a refusal goes to the log.
  void resolve(const std::optional<Source>& source, Reporter& reporter);
  /// The worker's program for the source, or else for `digest`. It waits, and throws the refusal.
  Program open(const std::optional<Source>& source) const;
  /// Makes this an object or a library. Nothing is compiled on the client, so that is a source with all its includes.
  void keep(const Source& source, cl_program_binary_type kind);
  void fail(const std::string& reason);

  std::string binary() const;
  /// False if it is no binary of this driver's, or one that the worker would not run. It waits.
  bool load_binary(std::string_view binary, Reporter& reporter);
  /// Whether the worker has this executable, or takes it now. It waits.
  bool is_runnable(Reporter& reporter) const;
};

struct ProgramObject : Object<ProgramObject, _cl_program, CL_INVALID_PROGRAM> {
  Build& build_for(cl_device_id device);
  /// Throws unless it is built for some device.
  void require_executable() const;
  /// The kernels that at least one of its devices can run. Throws unless it is built.
  std::vector<std::string> kernel_names() const;

  std::shared_ptr<Context> context;
  std::optional<std::string> source;
  std::vector<Build> builds;
  int kernel_objects = 0;
};

}  // namespace clpool::icd
